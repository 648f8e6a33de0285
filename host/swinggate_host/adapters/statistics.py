from fractions import Fraction
from math import ceil, floor
from typing import Annotated, Any, Literal

from pydantic import Field

from swinggate.actions import statistics, summaries
from swinggate.core.clock import TICK_MASK
from swinggate.maths.decades import WIDEST
from swinggate.maths.integers import SMALL
from swinggate_common.units import format_duration
from swinggate_host.adapters.concentrating import child_name
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call
from swinggate_host.model.parts import HIGHEST, LOWEST, Asset, Signal
from swinggate_host.model.settings import Duration, Grouping, Period, Positive, Texts, by_asset, carried_points
from swinggate_host.model.slots import in_slots, zeroed

Statistic = Literal["mean", "min", "max", "rms", "peak"]
COUNTERS = {statistics.WINDOWS: "windows", statistics.OUT_OF_ORDER: "readings out of order"}
EXTREMES: dict[Statistic, int] = {"min": summaries.TO_LEAST, "max": summaries.TO_MOST, "peak": summaries.TO_PEAK}
USUAL_WINDOW = Fraction(1)
LARGEST_BIAS = 1 << 47  # so that roots and products fit the accumulator


class Statistics(Grouping):
    """Statistics of each selected signal over windows, as `<name>.<point>_mean` and so on."""

    type: Literal["statistics"]
    window: Period | None = None
    """The length of a window. The default, without `count`, is 1s."""
    count: Annotated[int, Field(ge=1, le=SMALL)] | None = None
    """The readings in a window, in place of `window`."""
    statistics: Annotated[list[Statistic], Field(min_length=1)] = ["mean", "min", "max", "rms", "peak"]
    """Which to work out. `peak` is the greatest distance from 0."""
    carry: Texts = []
    """Other points of the reading, such as a label, whose last value goes with each window."""
    resolution: Positive | None = None
    """The step of a mean or RMS. The default suits its door, or else is the signal's own, or finer if that fits."""
    lag: Duration = Fraction(1)
    """How long after its end a window waits for more readings, when none comes to close it."""

    def plan(self, builder: Builder) -> None:
        if self.window and self.count:
            raise builder.error("count", "give either this or `window`.")
        for group, signals in self.groups(builder, self.select(builder)).items():
            assets = by_asset(signals)
            for asset, own in assets.items():
                name = child_name(child_name(self.asset_name, group), asset.name if len(assets) > 1 else "")
                self._plan_asset(builder, name, asset, own)

    def _plan_asset(self, builder: Builder, name: str, asset: Asset, signals: list[Signal]) -> None:
        others = [signal for signal in signals if signal.kind != "number"]
        carried = list(dict.fromkeys([*others, *carried_points(builder, asset, self.carry)]))
        signals = [signal for signal in signals if signal not in carried]
        length = 0 if self.count else builder.ticks(self.window or USUAL_WINDOW, "window", TICK_MASK // 3)
        lag = ceil(self.lag / builder.tick)
        if 2 * length + lag > TICK_MASK:
            most = format_duration((TICK_MASK - 2 * length) * builder.tick)
            raise builder.error("lag", f"the longest is {most} here. Shorten it, or set a coarser `tick`.")
        period = length or (self.count or 0) * asset.period
        results = builder.add_asset(name, period * builder.tick)
        columns: list[list[int]] = []
        moments: list[list[int]] = []
        for signal in signals:
            made = {each: self._add_result(builder, results, signal, each) for each in dict.fromkeys(self.statistics)}
            for each in (each for each in made if each in ("mean", "rms")):
                moments.append(_moment(builder, len(columns), signal, made[each], each == "rms"))
            extremes = {slot: made[each].at for each, slot in EXTREMES.items() if each in made}
            columns.append(_column(signal, list(made.values()), extremes | {summaries.ZERO: _clipped(-signal.bias)}))
        for signal in carried:
            copy = _add_like(builder, results, signal, signal.point, step=signal.step, wrap=signal.wrap)
            _range_alike(builder, signal, copy)
            columns.append(_column(signal, [copy], {summaries.IS_CARRIED: 1, summaries.TO_LEAST: copy.at}))
        window = {
            statistics.LENGTH: length,
            statistics.SIZE: self.count or SMALL,
            statistics.LAG: lag,
            statistics.PERIOD: asset.period or 1,
            statistics.LONGEST_MISS: min(period, TICK_MASK),
        }
        settings = in_slots(window, statistics.SETTINGS_END, statistics.COUNTERS)
        ranging = [number for number, signal in enumerate(signals) if signal.auto_range]
        summarising = Call("swinggate.actions.summaries.Summaries", columns, moments, ranging)
        places = [signal.at for signal in (*signals, *carried)]
        builder.add_adapter(
            Call("swinggate.actions.statistics.Statistics", settings, places, summarising, results),
            reads=[*signals, *carried],
            produces=[results],
            counters=in_slots(COUNTERS, statistics.COUNTERS),
            knows_decades=True,
        )

    def _add_result(self, builder: Builder, results: Asset, signal: Signal, statistic: Statistic) -> Signal:
        if signal.wrap:
            problem = f"{signal.name!r} is an angle or a pulse total, so its statistics would be wrong where it wraps"
            remedy = 'Leave it out, or average it in a calculation with downsample = "mean"'
            raise builder.error("signals", f"{problem}. {remedy}.")
        point = f"{signal.point}_{statistic}"
        least, most, bias = signal.reach[0] + signal.bias, signal.reach[1] + signal.bias, signal.bias
        if statistic in ("rms", "peak"):
            least, most, bias = max(0, least, -most), max(most, -least), abs(bias)
        resolution = signal.resolution
        if statistic in ("mean", "rms"):
            finer = next((times for times in (100, 10) if max(most, -least) * times <= HIGHEST), 1)
            resolution = self.resolution or builder.resolution_of(f"{results.name}.{point}", resolution / finer)
        ratio = signal.resolution / resolution
        near_zero = min(abs(least), abs(most)) < most - least  # as a counter's range is, whatever is added to it
        bias = 0 if ratio > 1 and near_zero else round(bias * ratio)
        low, high = _clipped(floor(least * ratio) - bias), _clipped(ceil(most * ratio) - bias)
        result = _add_like(builder, results, signal, point, resolution=resolution, bias=bias, low=low, high=high)
        if statistic in ("mean", "rms"):
            result.rounded = True
            if not self.resolution and max(most, -1 - least) * ratio > HIGHEST:
                builder.auto_range(result)
        else:
            _range_alike(builder, signal, result)
        return result


def _range_alike(builder: Builder, signal: Signal, result: Signal) -> None:
    """For a result that is one of the signal's own values, decades and all."""
    if signal.auto_range:
        builder.auto_range(result)
        if not result.auto_range:
            builder.fix_range(signal)


def _add_like(builder: Builder, results: Asset, signal: Signal, point: str, **facts: Any) -> Signal:
    same = {
        key: getattr(signal, key) for key in ("kind", "resolution", "bias", "low", "high", "rounded", "unit", "table")
    }
    same["meta"] = dict(signal.meta)
    return builder.add_signal(results, point, **(same | facts))


def _clipped(stored: int) -> int:
    return max(LOWEST, min(HIGHEST, stored))


def _column(signal: Signal, results: list[Signal], wanted: dict[int, int]) -> list[int]:
    places = {
        summaries.POINT: signal.at,
        summaries.FIRST_RESULT: results[0].at,
        summaries.RESULTS_END: results[-1].at + 2,
    }
    return in_slots(zeroed(summaries.SETTINGS_END) | places | wanted, summaries.SETTINGS_END)


def _moment(builder: Builder, column: int, signal: Signal, result: Signal, is_rms: bool) -> list[int]:
    times, divisor = (signal.resolution / result.resolution).as_integer_ratio()
    times *= 2
    if max(times, divisor) > SMALL or max(abs(signal.bias), abs(result.bias)) > LARGEST_BIAS:
        raise builder.error("resolution", f"{result.name!r} cannot be worked out in these steps. Set other ones.")
    offset = signal.bias * times
    moment = {
        summaries.COLUMN: column,
        summaries.RESULT: result.at,
        summaries.DIVISOR: divisor,
        summaries.PER_SQUARE: times**2 if is_rms else 0,
        summaries.PER_SUM: 2 * offset * times if is_rms else times,
        summaries.OFFSET: offset**2 if is_rms else offset,
        summaries.ROUNDING: 1 - 2 * result.bias,
        summaries.MOST_DECADES: WIDEST * result.auto_range,
    }
    return in_slots(moment, summaries.MOMENT_WORDS)
