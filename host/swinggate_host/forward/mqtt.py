"""MQTT's topics and payloads: a message for each point, and retained ones for the present."""

from hashlib import sha256
from urllib.parse import unquote

import polars as pl

from swinggate_common.errors import UserError
from swinggate_host.export.writers import each_distinct, iso_times, json_value, quoted
from swinggate_host.forward.broker import Connection, Message
from swinggate_host.forward.home_assistant import discovery
from swinggate_host.forward.present import Present
from swinggate_host.forward.sink import Refused, percent_encoded
from swinggate_host.forward.target import ForwardTarget
from swinggate_host.store.boot_reader import STORE_SCHEMA

# A level's separator, the wildcards, and Unicode's non-characters, for which a broker hangs up.
SPECIAL = "/+#\ufdd0-\ufdef" + "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))


class MqttSink:
    """Each gateway has its own connection, as a connection has one will: `offline`, for when `forward` itself dies."""

    def __init__(self, target: ForwardTarget) -> None:
        self._target = target
        self._prefix = checked_prefix(unquote(target.path).strip("/") or "swinggate", "the URL's path")
        self._connections: dict[str, Connection] = {}

    def connect(self) -> None:
        """Each connection opens when it is needed."""

    def write(self, rows: pl.DataFrame) -> None:
        repeat = pl.when(pl.col("repeat") > 0).then(',"repeat":' + pl.col("repeat").cast(pl.String))
        refused = []
        for (gateway,), own in rows.with_row_index().partition_by("gateway", as_dict=True).items():
            messages = own.select(self._topics(own), _payloads(own, repeat)).rows()
            refused += [own["index"][at] for at in self._connection(gateway).publish(messages)]
        if refused:
            raise Refused("the broker does not allow the message's size, topic or payload", sorted(refused))

    def show(self, present: Present, discovery_prefix: str | None) -> list[str]:
        """Returns the topics that the broker refused."""
        gateway, rows = present.about.gateway, pl.DataFrame(present.rows, STORE_SCHEMA)
        unit = pl.when(pl.col("unit") != "").then(',"unit":' + quoted(rows["unit"]))
        messages: list[Message] = rows.select(self._topics(rows) + "/latest", _payloads(rows, unit)).rows()
        availability = self._availability(gateway)
        for signal in present.signals:
            if discovery_prefix and signal.kind != "report":
                topic = "/".join([self._prefix, *map(_level, (gateway, signal.asset, signal.point)), "latest"])
                messages.append(discovery(discovery_prefix, present.about, signal, topic, availability))
        # Old values are never shown as online: `offline` goes before them, and `online` after the new.
        state = [(availability, "online" if present.is_online else "offline")]
        parts = (messages, state) if present.is_online else (state, messages)
        return [topic for part in parts for topic in self._connection(gateway).retain(part)]

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _connection(self, gateway: str) -> Connection:
        if gateway not in self._connections:
            target = self._target
            digest = sha256(f"{target.store_id} {target.url} {gateway}".encode()).hexdigest()
            client_id = f"swinggate{digest[:14]}"  # 23 letters and digits are what every broker must accept
            if target.client_id:
                client_id = f"{target.client_id}-{digest[:8]}" if self._connections else target.client_id
            self._connections[gateway] = Connection(target, client_id, (self._availability(gateway), "offline"))
        return self._connections[gateway]

    def _availability(self, gateway: str) -> str:
        return f"{self._prefix}/{_level(gateway)}/availability"

    def _topics(self, rows: pl.DataFrame) -> pl.Expr:
        levels = [each_distinct(rows[name], _level) for name in ("gateway", "asset", "point")]
        return pl.concat_str(pl.lit(self._prefix), *levels, separator="/").alias("topic")


def checked_prefix(prefix: str, where: str) -> str:
    if not prefix or {"+", "#"} & set(prefix) or not prefix.isprintable():
        raise UserError(f"a topic's prefix cannot be empty, or hold +, # or a control character. Change {where}.")
    return prefix


def _payloads(rows: pl.DataFrame, more: pl.Expr) -> pl.Expr:
    return pl.concat_str(
        '{"time":"' + iso_times(rows["time"]),
        '","gateway":' + quoted(rows["gateway"]),
        ',"signal":' + quoted(rows["signal"]),
        ',"value":' + json_value(rows),
        ',"quality":' + quoted(rows["quality"]),
        more,
        pl.lit("}"),
        ignore_nulls=True,
    ).alias("payload")


def _level(name: str) -> str:
    return percent_encoded(name, SPECIAL)
