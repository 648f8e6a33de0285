"""A message for each point, at QoS 1."""

import time
from typing import Any, Literal
from urllib.parse import unquote

import polars as pl
from paho.mqtt.client import Client, MQTTv5, MQTTv311, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from swinggate_common.errors import UserError
from swinggate_common.terminal import warn
from swinggate_host.export.writers import each_distinct, iso_times, json_value, quoted
from swinggate_host.forward.sink import TIMEOUT, Misconfigured, Outage, Refused, percent_encoded
from swinggate_host.forward.target import PASSWORD, USERNAME, ForwardTarget

MOST_IN_FLIGHT = 200
LONGEST_TOPIC = 65535
PACKET_OVERHEAD = 10
OLD_PROTOCOL, BAD_LOGIN, NOT_AUTHORIZED, BANNED = 0x84, 0x86, 0x87, 0x8A
BAD_TOPIC, TOO_LARGE, BAD_PAYLOAD = 0x90, 0x95, 0x99
ABOUT_THE_MESSAGE = (BAD_TOPIC, BAD_PAYLOAD)
# A level's separator, the wildcards, and Unicode's non-characters, for which a broker hangs up.
SPECIAL = "/+#\ufdd0-\ufdef" + "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))


class _Client(Client):
    def _handle_pubackcomp(self, cmd: Literal["PUBACK", "PUBCOMP"]) -> MQTTErrorCode:
        """Mosquitto's `message_size_limit` answers with a code that the standard bars here, and paho would hang up."""
        packet = self._in_packet["packet"]
        if packet[2:3] == bytes([TOO_LARGE]):
            self._in_packet["packet"] = packet[:2] + bytes([BAD_PAYLOAD]) + packet[3:]
        return super()._handle_pubackcomp(cmd)


class MqttSink:
    """It speaks MQTT 5 where it can, because a 3.1.1 broker acknowledges even what its access rules discard."""

    def __init__(self, target: ForwardTarget) -> None:
        self._target = target
        self._prefix = unquote(target.path).strip("/") or "swinggate"
        if {"+", "#"} & set(self._prefix) or not self._prefix.isprintable():
            raise UserError("a topic's prefix cannot hold +, # or a control character. Change the URL's path.")
        self._protocol = MQTTv5
        self._client: Client | None = None
        self._answers: dict[int, ReasonCode] = {}  # by message number
        self._window = self._largest = 0
        self._one_at_a_time = False

    def connect(self) -> None:
        target = self._target
        client = self._client = _Client(
            CallbackAPIVersion.VERSION2, protocol=self._protocol, reconnect_on_failure=False
        )
        client.connect_timeout = TIMEOUT
        client.max_inflight_messages = 0  # `write` keeps the window
        if target.tls:
            client.tls_set_context(target.tls)
        if target.username:
            client.username_pw_set(target.username, target.password or None)
        greetings: list[tuple[ReasonCode, Properties | None]] = []
        client.on_connect = lambda _client, _data, _flags, reason, limits: greetings.append((reason, limits))
        client.on_publish = lambda _client, _data, number, reason, _: self._answers.__setitem__(number, reason)
        client.connect(target.host, target.port)
        deadline = time.monotonic() + TIMEOUT
        while not greetings:
            if (client.loop(1) and not greetings) or time.monotonic() > deadline:
                raise Outage("it did not answer as an MQTT broker. Check the port, and whether it wants mqtts://")
        reason, limits = greetings[0]
        if reason.value == OLD_PROTOCOL and self._protocol == MQTTv5:
            warn("this broker has only MQTT 3.1.1, which cannot report a message that its access rules discard.")
            self.close()
            self._protocol = MQTTv311
            return self.connect()
        if reason.value in (BAD_LOGIN, NOT_AUTHORIZED, BANNED):
            raise Misconfigured(f"access is denied. Check {USERNAME} and {PASSWORD}. It said: {reason}")
        if reason.is_failure:
            raise Outage(f"it refused the connection: {reason}")
        if getattr(limits, "MaximumQoS", 1) < 1:
            raise Misconfigured("it does not allow QoS 1, so it cannot confirm messages. Allow QoS 1 on the broker.")
        self._window = min(
            getattr(limits, "ReceiveMaximum", 20 if self._protocol == MQTTv311 else 65535), MOST_IN_FLIGHT
        )
        self._largest = getattr(limits, "MaximumPacketSize", 1 << 28) - PACKET_OVERHEAD

    def write(self, rows: pl.DataFrame) -> None:
        waiting = dict(enumerate(messages(rows, self._prefix).iter_rows()))
        refused = [at for at, (*_, topic, size) in waiting.items() if topic > LONGEST_TOPIC or size > self._largest]
        for position in refused:
            del waiting[position]
        while waiting:
            answers = self._publish(waiting)
            waiting = {position: message for position, message in waiting.items() if position not in answers}
            for position, reason in answers.items():
                if reason.value in ABOUT_THE_MESSAGE:
                    refused.append(position)
                elif reason.value == NOT_AUTHORIZED:
                    raise Misconfigured(f"its access rules deny publishing. Let this user write to {self._prefix}/#.")
                elif reason.is_failure:
                    raise Outage(f"it did not take a message: {reason}")
            if not answers.keys().isdisjoint(refused):  # a broker may hang up after a refusal
                self.close()
                self.connect()
        self._one_at_a_time = False
        if refused:
            raise Refused("the broker does not allow the message's size, topic or payload", sorted(refused))

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            if connection := self._client.socket():
                connection.close()
        self._client = None

    def _publish(self, waiting: dict[int, tuple[Any, ...]]) -> dict[int, ReasonCode]:
        """The broker's answers by position: to all, unless it hung up on refusing one."""
        assert self._client
        self._answers.clear()
        window = 1 if self._one_at_a_time else self._window
        sent: dict[int, int] = {}  # positions, by message number
        try:
            for position, (topic, payload, *_) in waiting.items():
                sent[self._client.publish(topic, payload, qos=1).mid] = position
                if len(sent) - len(self._answers) >= window:
                    self._await(len(sent) - window // 2)
            self._await(len(sent))
        except Outage:
            if not any(reason.is_failure for reason in self._answers.values()):
                self._one_at_a_time = True  # in case a refusal went unheard among the messages in flight
                raise
        return {sent[number]: reason for number, reason in self._answers.items()}

    def _await(self, answers: int) -> None:
        assert self._client
        heard, deadline = len(self._answers), time.monotonic() + TIMEOUT
        while len(self._answers) < answers:
            if problem := self._client.loop(1):
                raise Outage(error_string(problem))
            if len(self._answers) > heard:
                heard, deadline = len(self._answers), time.monotonic() + TIMEOUT
            elif time.monotonic() > deadline:
                raise Outage("it stopped acknowledging messages")


def messages(rows: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """Each row's topic and payload, and the bytes in the topic and in both."""
    levels = [each_distinct(rows[name], _level) for name in ("gateway", "asset", "point")]
    payload = pl.concat_str(
        '{"time":"' + iso_times(rows["time"]),
        '","gateway":' + quoted(rows["gateway"]),
        ',"signal":' + quoted(rows["signal"]),
        ',"value":' + json_value(rows),
        ',"quality":' + quoted(rows["quality"]),
        pl.when(pl.col("repeat") > 0).then(',"repeat":' + pl.col("repeat").cast(pl.String)),
        pl.lit("}"),
        ignore_nulls=True,
    )
    topic_size = pl.col("topic").str.len_bytes()
    return rows.select(topic=pl.concat_str(pl.lit(prefix), *levels, separator="/"), payload=payload).with_columns(
        topic_size=topic_size, size=topic_size + pl.col("payload").str.len_bytes()
    )


def _level(name: str) -> str:
    return percent_encoded(name, SPECIAL)
