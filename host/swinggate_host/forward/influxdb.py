"""InfluxDB's line protocol, to the write endpoint of version 1, 2 or 3."""

import json
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

import polars as pl

from swinggate_host.export.writers import each_distinct
from swinggate_host.forward.sink import Refused, TooOld, percent_encoded
from swinggate_host.forward.target import INFLUXDB_2, INFLUXDB_3, ForwardTarget
from swinggate_host.forward.web import post
from swinggate_host.store.reader import as_time

WINDOWS, POINTS = "swinggate", "swinggate_points"  # the measurements
BACKSLASH = r"\\"  # as part of a character class
# Versions differ in the status that they give these: 400, 403, 422 or 500.
PAST_RETENTION = re.compile(r"(beyond|outside)( of)?( the)? retention (policy|period)")
ABOUT_ROWS = re.compile("partial write|unable to parse|field type conflict|invalid column type|pars(e|ing) failed")


class InfluxSink:
    def __init__(self, target: ForwardTarget) -> None:
        # Left to itself, version 3 guesses the precision, and would take a time early in 1970 for microseconds.
        is_3 = target.path.endswith(INFLUXDB_3)
        self._target = replace(target, query=f"{target.query}&precision=nanosecond") if is_3 else target

    def connect(self) -> None:
        """Each write is a request of its own."""

    def write(self, rows: pl.DataFrame) -> None:
        """InfluxDB keeps one point for a series and time, so a repeated time gets spare nanoseconds, and then a tag."""
        repeat = pl.col("repeat")
        tag = pl.when(repeat >= 1000).then(",repeat=" + (repeat // 1000).cast(pl.String))
        self._write(rows, POINTS, ["value"], tag, repeat % 1000)

    def write_windows(self, rows: pl.DataFrame) -> None:
        self._write(rows, WINDOWS, ["value", "min", "max"], pl.lit(""), pl.lit(0))

    def delete(self, measurement: str, gateway: str, first_us: int, last_us: int) -> str | None:
        """Returns why not, if the server cannot or will not."""
        target, beside = self._target, self._target.path.removesuffix("write")
        if target.path.endswith(INFLUXDB_3):
            return "InfluxDB 3 cannot delete rows"
        start, stop = (f"{as_time(us):%Y-%m-%dT%H:%M:%S.%f}" for us in (first_us, last_us))
        start, stop = f"{start}000Z", f"{stop}999Z"
        if target.path.endswith(INFLUXDB_2):
            predicate = f'_measurement="{measurement}" AND gateway={_string(gateway, BACKSLASH)}'
            body = json.dumps({"start": start, "stop": stop, "predicate": predicate})
            reply = post(replace(target, path=f"{beside}delete"), "application/json", body.encode())
        else:
            form = {
                "db": dict(parse_qsl(target.query))["db"],
                "q": f"DELETE FROM {measurement} WHERE gateway = $name AND time >= '{start}' AND time <= '{stop}'",
                "params": json.dumps({"name": percent_encoded(gateway, BACKSLASH)}),
            }
            endpoint = replace(target, path=f"{beside}query", query="")
            reply = post(endpoint, "application/x-www-form-urlencoded", urlencode(form).encode())
        if reply.status in (408, 429, 502, 503, 504):
            raise reply.problem()
        return None if reply.status in (200, 204) and '"error"' not in reply.text else str(reply)

    def close(self) -> None:
        pass

    def _write(self, rows: pl.DataFrame, measurement: str, numbers: list[str], tag: pl.Expr, spare_ns: pl.Expr) -> None:
        line = pl.concat_str(
            pl.lit(f"{measurement},gateway="),
            each_distinct(rows["gateway"], _tag),
            tag,
            pl.lit(",signal="),
            each_distinct(rows["signal"], _tag),
            each_distinct(rows["unit"], lambda unit: unit and f",unit={_tag(unit)}"),
            pl.lit(' quality="'),
            "quality",
            pl.lit('"'),
            *(f",{name}=" + pl.col(name).cast(pl.String) for name in numbers),
            ",text=" + each_distinct(rows["text"], _string),
            pl.lit(" "),
            pl.col("time").cast(pl.Int128) * 1000 + spare_ns,
            ignore_nulls=True,
        )
        reply = post(self._target, "text/plain; charset=utf-8", rows.select(line.str.join("\n")).item().encode())
        if reply.status == 204:
            return
        every_row = list(range(len(rows))) if re.search(rf"dropped={len(rows)}\b", reply.text) else None
        if PAST_RETENTION.search(reply.text):
            raise TooOld(str(reply))
        if reply.status in (400, 422) and ABOUT_ROWS.search(reply.text):
            raise Refused(str(reply), every_row)
        if "retention policy not found" in reply.text:  # which 1.x calls a 500
            reply.status = 404
        raise reply.problem()


def _tag(name: str) -> str:
    """The protocol has no escape for a backslash or a line break in a tag."""
    return re.sub("[,= ]", r"\\\g<0>", percent_encoded(name, BACKSLASH))


def _string(text: str, special: str = "") -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", percent_encoded(text, special)) + '"'
