"""Turns one boot's stored rows into a table, by its own description and its own clock."""

from sqlite3 import Connection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate.quality import BAD
from swinggate_host.store.clock import read_pieces
from swinggate_host.store.ledger import read_labels
from swinggate_host.store.line import repeated
from swinggate_host.wire.description import Description
from swinggate_host.wire.payload import CHANNEL, FLAGS, KIND, NOT_AN_ENTRY, SERIAL, TICKS
from swinggate_host.wire.stream import Rows, unnamed
from swinggate_host.wire.table import SCHEMA, decades_of, levels_of, points_table

# `deviation` is the one that held for the line that ends at the point: null for a gap, or with no door.
STORE_SCHEMA = pl.Schema({**SCHEMA, "gateway": pl.String(), "deviation": pl.Float64(), "unit": pl.String()})


class BootReader:
    def __init__(self, connection: Connection, boot: int, description: Description, first_channel: int) -> None:
        self.description = description
        self.first_channel = first_channel
        self.labels = read_labels(connection, boot)
        self.tick_us = description.tick_ns // 1000
        self.starts, self.board_us, self.utc_us, self.rates, *_ = map(
            np.array, zip(*read_pieces(connection, boot), strict=True)
        )
        self.deviations = np.array([float(each.deviation or 0) or np.nan for each in description.channels])
        units = [each.unit if each.kind == "number" else "" for each in description.channels]
        self.units = pl.Series(units, dtype=pl.String)

    def times(self, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
        """Just as the SQL views have them."""
        board_us = ticks * self.tick_us
        at = np.searchsorted(self.starts, board_us, "right") - 1
        times: NDArray[np.int64] = self.utc_us[at] + ((board_us - self.board_us[at]) * self.rates[at]).astype(np.int64)
        return times

    def first_tick_at(self, time_us: int) -> int:
        at = max(0, int(np.searchsorted(self.utc_us, time_us, "right")) - 1) if time_us >= self.utc_us[0] else 0
        board_us = int(self.board_us[at]) + int((time_us - int(self.utc_us[at])) / self.rates[at])
        near = board_us // self.tick_us + np.arange(-256, 257)
        return int(near[min(len(near) - 1, int(np.searchsorted(self.times(near), time_us)))])

    def first_unnamed(self, rows: Rows) -> int | None:
        """The id of the first point or report with a label whose name has not come."""
        rows = rows.copy()
        rows[:, CHANNEL] -= self.first_channel
        if not (found := unnamed(self.description, self.labels, rows)).any():
            return None
        before = rows[: found.argmax() + 1]
        return int(before[before[:, KIND] == NOT_AN_ENTRY][-1, SERIAL])

    def table(self, rows: Rows, first_form: int) -> pl.DataFrame:
        """The columns of STORE_SCHEMA, and `form`, which numbers the boot's channels from `first_form`."""
        rows[:, CHANNEL] -= self.first_channel
        deviations = self.deviations[rows[:, CHANNEL]] * (1 << levels_of(rows))
        if (decades := decades_of(rows)).any():  # a value is no closer than its last digit
            resolutions = np.array([float(each.resolution) for each in self.description.channels])
            deviations = np.maximum(deviations, (decades > 0) * 10.0**decades * resolutions[rows[:, CHANNEL]] / 2)
        deviations[rows[:, FLAGS] & BAD != 0] = np.nan
        more = {"deviation": pl.Series(deviations, nan_to_null=True), "form": pl.Series(rows[:, CHANNEL] + first_form)}
        more["unit"] = self.units[rows[:, CHANNEL]]
        more["gateway"] = repeated(self.description.gateway, pl.String, len(rows))
        table = points_table(self.description, self.labels, rows, self.times(rows[:, TICKS]), more)
        return table[[*STORE_SCHEMA, "form"]]
