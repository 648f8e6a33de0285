"""Tells apart rows of one signal that might share a time, for targets that keep one row a time."""

import numpy as np
import polars as pl

Marks = dict[tuple[str, str], tuple[int, int, int]]  # by gateway and signal: last time, latest time, steps back
NEVER = -(1 << 62)


def number_repeats(rows: pl.DataFrame, marks: Marks) -> tuple[pl.DataFrame, Marks]:
    """Adds `repeat`: 0 for a time later than all before it, and else how often time has failed to rise so far.

    Times rise between two such failures, so (signal, time, repeat) is unique. Also gives the marks that changed.
    """
    repeats = np.zeros(len(rows), np.int64)
    all_times = rows["time"].to_physical().to_numpy()
    changed: Marks = {}
    groups = rows.select("gateway", "signal").with_row_index().group_by("gateway", "signal").agg("index")
    for gateway, signal, index in zip(*groups.get_columns(), strict=True):
        own = index.to_numpy()
        times = all_times[own]
        last, latest, steps_back = marks.get((gateway, signal), (NEVER, NEVER, 0))
        counts = steps_back + np.cumsum(np.diff(times, prepend=last) <= 0)
        latests = np.maximum.accumulate(np.append(latest, times))
        repeats[own] = np.where(times <= latests[:-1], counts, 0)
        changed[gateway, signal] = int(times[-1]), int(latests[-1]), int(counts[-1])
    return rows.with_columns(repeat=pl.Series(repeats)), changed
