"""Reads a store as its users do."""

import base64
import io
import json
import sqlite3
import zlib
from array import array
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import polars as pl

from swinggate_host.cli import main
from swinggate_host.data import read
from swinggate_host.forward import forwarder
from swinggate_host.forward.target import ForwardTarget
from tests.faults.truth import Export, Readout

VIEWS = {
    "boots": "id, boot",
    "points": "id, signal, value, text, unit, quality, deviation, time_us, accuracy, boot, ticks",
    "inventory": "id, asset, category, value, quality, time_us, accuracy, boot, ticks",
    "losses": "id, signal, reason, points, start_us, end_us",
    "live": "signal, time_us, value, text, unit, quality",
}
METHODS = ("interpolate", "mean", "min", "max", "delta", "integral", "time-on")
WINDOWS = 40  # in a whole resampled export
RANGE = timedelta(seconds=12)
EPOCH = datetime.fromtimestamp(0, UTC)


def as_rows(table):
    return table.with_columns(table["time"].cast(pl.Int64)).to_dicts()


class Reader:
    """Each readout has the views, a plain export and what was forwarded. `random` chooses the other exports."""

    def __init__(self, path, random):
        self.path, self.random = path, random
        self.forwarded = []
        self.earlier = []  # the options of earlier exports, which the last readout repeats

    def readout(self, seconds, is_last):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.row_factory = sqlite3.Row
            views = {
                view: [dict(row) for row in connection.execute(f"SELECT {columns} FROM {view} ORDER BY 1")]
                for view, columns in VIEWS.items()
            }
        if not views["boots"]:
            return Readout(seconds, views, [], [])
        plain = as_rows(read(self.path))
        self._forward()
        readout = Readout(seconds, views, plain, [], None, list(self.forwarded))
        if times := [row["time_us"] for row in views["points"]]:
            choices = self._last_choices(times) if is_last else [self._recent(times)]
            readout.exports = [Export(options, self._export(options)) for options in choices]
            readout.report = self._report() if is_last and self.random.random() < 0.5 else None
        return readout

    def _last_choices(self, times):
        random = self.random
        every_us = max(100_000, (max(times) - min(times)) // WINDOWS // 1000 * 1000)
        whole = {"every": every_us, "method": random.choice(METHODS), "wide": random.random() < 0.25}
        others = [self._around(random.choice(times)), {"wide": True}, self._around(random.choice(times), False)]
        return [*self.earlier, whole, *random.sample(others, 2)]

    def _recent(self, times):
        self.earlier.append(self._around(times[-1]))
        return self.earlier[-1]

    def _around(self, time_us, is_resampled=True):
        random = self.random
        start = time_us - random.choice((0, random.randrange(8 * 10**6)))
        options = {"start": start, "end": start + RANGE // timedelta(microseconds=1)}
        grid = {"every": random.choice((250_000, 10**6, 3 * 10**6)), "method": random.choice(METHODS)}
        return options | grid if is_resampled else options

    def _export(self, options):
        spans = {key: timedelta(microseconds=options[key]) for key in options.keys() & {"start", "end", "every"}}
        typed = {key: span if key == "every" else EPOCH + span for key, span in spans.items()}
        return as_rows(read(self.path, **(options | typed)))

    def _forward(self):
        nowhere = ForwardTarget("mqtt", "recorded", "", 0, "", "", None)
        with patch.object(forwarder, "sink_for", lambda _: self), forwarder.Forwarder(self.path, nowhere, 0) as sender:
            while sender.send_batch():
                pass

    def write(self, rows):
        """As a sink."""
        self.forwarded += as_rows(rows.select("time", "signal", "value", "text", "quality"))

    def connect(self):
        pass

    close = connect

    def _report(self):
        """The page's data, with each plot's `rows` unpacked."""
        page = self.path.with_suffix(".html")
        with redirect_stdout(io.StringIO()):
            assert main(["report", str(self.path), "-o", str(page)]) == 0
        data = page.read_bytes().partition(b'<script id="data" type="application/json">')[2]
        page.unlink()
        (section,) = json.loads(data[: data.index(b"</script>")])
        for plot in section["signals"]:
            packed = plot["series"]["points"]
            cells, length = array("d", zlib.decompress(base64.b64decode(packed["content"]))), packed["length"]
            plot["columns"] = [cells[at : at + length] for at in range(0, len(cells), length or 1)]
        return section
