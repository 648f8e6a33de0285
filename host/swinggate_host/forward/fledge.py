"""Readings for Fledge's HTTP south plug-in."""

import re

import polars as pl

from swinggate_host.export.writers import json_readings
from swinggate_host.forward.sink import Misconfigured, Refused
from swinggate_host.forward.target import ForwardTarget
from swinggate_host.forward.web import Reply, post

SUCCESS = re.compile(r'\{\s*"result"\s*:\s*"success"\s*\}')


class FledgeSink:
    def __init__(self, target: ForwardTarget) -> None:
        self._target = target

    def connect(self) -> None:
        """A server that takes an empty list is Fledge, so a later 400 is about the readings."""
        reply = self._post("[]")
        if not SUCCESS.fullmatch(reply.text):
            problem = reply.problem()
            raise Misconfigured(str(problem)) if isinstance(problem, Refused) else problem

    def write(self, rows: pl.DataFrame) -> None:
        # Fledge takes a point's type from its first value, so 21 must go as 21.0.
        readings = json_readings(_without_nulls(rows), lambda values: values.cast(pl.String))
        reply = self._post(f"[{readings.str.join(',').item()}]")
        if reply.status == 400:
            raise Refused(str(reply), resending_repeats=True)
        if not SUCCESS.fullmatch(reply.text):
            raise reply.problem()

    def close(self) -> None:
        pass

    def _post(self, body: str) -> Reply:
        return post(self._target, "application/json", body.encode())


def _without_nulls(rows: pl.DataFrame) -> pl.DataFrame:
    """Fledge has no null and no flags, so a quality other than good is a text point beside the value."""
    rows = rows.with_row_index().with_columns(asset=pl.col("gateway") + "/" + pl.col("asset"))
    known = rows.filter(pl.col("value").is_not_null() | pl.col("text").is_not_null())
    flags = rows.filter(pl.col("quality") != "good").with_columns(
        point=pl.col("point") + ":quality", text="quality", value=pl.lit(None, pl.Float64)
    )
    return pl.concat([known, flags]).sort("index", maintain_order=True).with_columns(quality=pl.lit("good"))
