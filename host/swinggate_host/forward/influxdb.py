"""InfluxDB's line protocol, to the write endpoint of 1.x or 2.x."""

import re

import polars as pl

from swinggate_host.export.writers import each_distinct
from swinggate_host.forward.sink import Refused, percent_encoded
from swinggate_host.forward.target import ForwardTarget
from swinggate_host.forward.web import post

MEASUREMENT = "swinggate"
ABOUT_ROWS = re.compile("partial write|unable to parse|field type conflict|retention policy.*dropped")


class InfluxSink:
    def __init__(self, target: ForwardTarget) -> None:
        self._target = target

    def connect(self) -> None:
        """Each write is a request of its own."""

    def write(self, rows: pl.DataFrame) -> None:
        reply = post(self._target, "text/plain; charset=utf-8", line_protocol(rows).encode())
        if reply.status == 204:
            return
        if reply.status in (400, 422) and ABOUT_ROWS.search(reply.text):
            every_row = re.search(rf"dropped={len(rows)}\W*$", reply.text)
            raise Refused(str(reply), list(range(len(rows))) if every_row else None)
        if "retention policy not found" in reply.text:  # which 1.x calls a 500
            reply.status = 404
        raise reply.problem()

    def close(self) -> None:
        pass


def line_protocol(rows: pl.DataFrame) -> str:
    """InfluxDB keeps one point for a series and time, so a repeated time gets spare nanoseconds, and then a tag."""
    repeat = pl.col("repeat")
    line = pl.concat_str(
        pl.lit(f"{MEASUREMENT},gateway="),
        each_distinct(rows["gateway"], _tag),
        pl.when(repeat >= 1000).then(",repeat=" + (repeat // 1000).cast(pl.String)),
        pl.lit(",signal="),
        each_distinct(rows["signal"], _tag),
        pl.lit(' quality="'),
        "quality",
        pl.lit('"'),
        ",value=" + pl.col("value").cast(pl.String),
        ",text=" + each_distinct(rows["text"], _string),
        pl.lit(" "),
        pl.col("time").cast(pl.Int128) * 1000 + repeat % 1000,
        ignore_nulls=True,
    )
    return str(rows.select(line.str.join("\n")).item())


def _tag(name: str) -> str:
    """The protocol has no escape for a backslash or a line break in a tag."""
    return re.sub("[,= ]", r"\\\g<0>", percent_encoded(name, r"\\"))


def _string(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", percent_encoded(text, "")) + '"'
