"""Training windows: runs of wide rows, all of one length, that hold one label and no gap."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from swinggate_host.export.request import Request
from swinggate_host.export.steps import EvenSteps
from swinggate_host.store.line import Floats, Integers, Line, Segments, Shape

WINDOW_COLUMNS = ("window", "episode", "split")
_NO_RUNS = pl.Schema({"start": pl.Int64(), "end": pl.Int64(), "value": pl.Float64()}).to_frame()
_UNKNOWN = -1


def sound_stretches(
    parts: Iterable[tuple[str, Shape, pl.DataFrame]], signals: Iterable[str], label: str
) -> pl.DataFrame:
    """The `start`, `end`, `label` and `episode` of each time in which all of a gateway's signals are known.

    An episode lasts until the label is another, through any gap. What a clock passed over twice is left out.
    """
    lines = {name: Line() for name in signals}
    found = {name: [_NO_RUNS] for name in lines}
    for name, shape, points in parts:
        found[name] += [_runs(segments, name == label) for segments in lines[name].add(points, shape)]
    for name, line in lines.items():
        found[name] += [_runs(segments, name == label) for segments in line.finish()]
    runs = {name: pl.concat(own) for name, own in found.items()}
    edges = np.unique(np.concatenate([own[side] for own in runs.values() for side in ("start", "end")]))
    is_sound = np.all([_value_at(own, edges) != _UNKNOWN for own in runs.values()], axis=0)
    labels = _value_at(runs[label], edges)
    episodes = pl.Series(labels).replace(_UNKNOWN, None).forward_fill().rle_id()
    is_first = np.diff(np.where(is_sound, labels, _UNKNOWN), prepend=np.nan) != 0
    table = pl.DataFrame({"start": edges, "label": labels, "episode": episodes, "is_sound": is_sound}).filter(is_first)
    table = table.with_columns(end=pl.col("start").shift(-1)).filter("is_sound")
    return table.select(
        "start", "end", "episode", label=pl.Series(list(lines[label].labels), dtype=pl.String).gather(table["label"])
    )


def _runs(segments: Segments, is_label: bool) -> pl.DataFrame:
    """Neighbouring segments as one. The value is a label's index, or 0 for any other signal that is known."""
    values: Floats = np.where(segments.joined, segments.value if is_label else 0.0, _UNKNOWN)
    starts, ends = segments.start, segments.end
    if not len(starts):
        return _NO_RUNS
    breaks = (starts[1:] != ends[:-1]) | (values[1:] != values[:-1]) | (values[1:] == _UNKNOWN)
    firsts, lasts = np.append(True, breaks), np.append(breaks, True)
    runs = pl.DataFrame({"start": starts[firsts], "end": ends[lasts], "value": values[firsts]})
    return runs.filter(pl.col("end") > pl.col("start"))


def _value_at(runs: pl.DataFrame, times: Integers) -> Integers:
    """Known only where just one run covers the time."""

    def up_to(side: str) -> tuple[Integers, Integers]:
        ordered = runs.sort(side)
        count = np.searchsorted(ordered[side].to_numpy(), times, "right")
        return count, np.append(0, ordered["value"].cast(pl.Int64).cum_sum())[count]

    (begun, of_begun), (ended, of_ended) = up_to("start"), up_to("end")
    return np.where(begun - ended == 1, of_begun - of_ended, _UNKNOWN)


class Windows:
    """Chooses the windows before any row is made. A window has `rows` rows, one for each of the `steps`."""

    def __init__(self, by_gateway: Mapping[str, pl.DataFrame], steps: EvenSteps, rows: int, request: Request) -> None:
        """Each gateway's `sound_stretches` are filled from their starts."""
        self.steps, self.rows, every = steps, rows, steps.length
        self._length = every * rows
        random = np.random.default_rng(request.seed)
        table = pl.concat(own.with_columns(gateway=pl.lit(name, pl.String)) for name, own in by_gateway.items())
        table = table.with_columns(start=-(-pl.col("start") // every) * every)
        table = table.with_columns(count=(pl.col("end") - pl.col("start")) // self._length).filter(pl.col("count") > 0)
        table = table.with_columns(
            episode=pl.struct("gateway", "episode").rle_id().cast(pl.Int64),
            first=pl.col("count").cum_sum() - pl.col("count"),  # its first window's place among them all
        )
        if request.split:
            is_train = pl.col("episode").is_in(_training_episodes(table, request.split, random))
            table = table.with_columns(split=pl.when(is_train).then(pl.lit("train")).otherwise(pl.lit("test")))
        self._stretches = table
        self._chosen = _balanced(table, random) if request.balance else None

    def counts(self) -> pl.DataFrame:
        """The `episodes` and `windows` chosen, by `label` and any `split`."""
        table, keys = self._stretches, [name for name in ("label", "split") if name in self._stretches]
        if self._chosen is not None:
            counts = np.diff(np.searchsorted(self._chosen, table["first"].to_numpy()), append=len(self._chosen))
            table = table.with_columns(count=counts).filter(counts > 0)
        return table.group_by(keys).agg(episodes=pl.n_unique("episode"), windows=pl.sum("count")).sort(keys)

    def rows_of(self, gateway: str, table: pl.DataFrame) -> pl.DataFrame:
        """Those of its wide rows that are in a chosen window, with the WINDOW_COLUMNS that apply after `time`."""
        own, times = self._stretches.filter(gateway=gateway), table["time"].to_physical().to_numpy()
        at = np.searchsorted(own["start"].to_numpy(), times, "right") - 1
        table, times, own = table.filter(at >= 0), times[at >= 0], own[at[at >= 0]]
        within = (times - own["start"].to_numpy()) // self._length
        is_kept, numbers = within < own["count"].to_numpy(), own["first"].to_numpy() + within
        if self._chosen is not None:
            places = np.searchsorted(self._chosen, numbers)
            is_kept &= self._chosen.take(places, mode="clip") == numbers
            numbers = places
        own = own.with_columns(window=numbers)
        added = [own[name] for name in WINDOW_COLUMNS if name in own]
        return pl.DataFrame([table["time"], *added, *table.get_columns()[1:]]).filter(is_kept)


def _training_episodes(stretches: pl.DataFrame, share: float, random: np.random.Generator) -> list[int]:
    """For each label, episodes at random that come near its share of windows, and leave one at least to each side."""
    chosen = []
    for own in stretches.partition_by("label"):
        episodes = own.group_by("episode", maintain_order=True).agg(pl.sum("count"))
        episodes = episodes[random.permutation(len(episodes))]
        sums = episodes["count"].cum_sum().to_numpy()
        misses = np.abs(sums - share * sums[-1])
        chosen += episodes["episode"][: 1 + int(misses[: max(1, len(misses) - 1)].argmin())].to_list()
    return chosen


def _balanced(stretches: pl.DataFrame, random: np.random.Generator) -> Integers:
    """The places of as many windows of each label as the rarest has, on each side of a split."""
    chosen = [np.empty(0, np.int64)]
    for side in stretches.partition_by("split") if "split" in stretches else [stretches]:
        labels = side.partition_by("label")
        fewest = min((int(own["count"].sum()) for own in labels), default=0)
        for own in labels:
            ends = own["count"].cum_sum().to_numpy()
            drawn = random.choice(ends[-1], fewest, replace=False)
            at = np.searchsorted(ends, drawn, "right")
            chosen.append(drawn + ((own["first"] + own["count"]).to_numpy() - ends)[at])
    return np.sort(np.concatenate(chosen))
