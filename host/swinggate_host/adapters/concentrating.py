"""What the actions that work on time-aligned frames share."""

from dataclasses import replace
from fractions import Fraction
from math import ceil, lcm
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from swinggate.actions import concentrator
from swinggate.core.block import POINTS
from swinggate.core.clock import TICK_MASK
from swinggate.maths.integers import SMALL
from swinggate_common.units import describe_duration
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call, Words
from swinggate_host.model.parts import Asset, PlannedAdapter, Signal
from swinggate_host.model.settings import Duration, Grouping, Period, Positive, by_asset
from swinggate_host.model.slots import in_slots

METHODS = {
    "last": concentrator.LAST,
    "closest": concentrator.CLOSEST,
    "best": concentrator.BEST,
    "mean": concentrator.MEAN,
}
COUNTERS = {
    concentrator.LATE: "late readings",
    concentrator.AHEAD: "readings from the future",
    concentrator.TOO_SLOW: "readings after their frame",
    concentrator.NO_ROOM: "readings with no room",
    concentrator.DOWNSAMPLED: "downsampled values",
    concentrator.BY_ARRIVAL: "sorted by arrival",
    concentrator.PUBLISHED: "frames",
    concentrator.INCOMPLETE: "incomplete frames",
    concentrator.PUSHED_OUT: "frames pushed out",
    concentrator.DROPPED: "failed frames",
}
USUAL_LAG = Fraction(1)
MILLISECOND = Fraction(1, 1000)
MOST_OPEN_FRAMES = 4096
BATCH_ON_A_BOARD, BATCH_IN_A_REPLAY = 8, 1024  # frames


def in_frame(signals: list[Signal]) -> list[Signal]:
    """Copies whose `at` is their place in a frame of these signals."""
    return [replace(signal, at=POINTS + 2 * place) for place, signal in enumerate(signals)]


def child_name(name: str, group: str) -> str:
    return f"{name}_{group}" if group else name


class Concentrating(Grouping):
    """`plan` selects signals, calls `add_results` and adds points to that asset, then calls `add_concentrator`."""

    takes_batches: ClassVar[bool] = False  # its firmware overrides `process_frames`
    knows_decades: ClassVar[bool] = False  # so the signals in its frames may auto-range

    frame_rate: Positive | None = None
    """Frames a second, such as 120 or 0.5. The default is the rate of its slowest input."""
    frame_interval: Period | None = None
    """The time between frames, in place of `frame_rate`."""
    lag: Duration | None = None
    """How long after its time a reading may arrive. The default is 1s, and more where it reads another action."""
    lead: Duration = Fraction(1)
    """How long before its time a reading may arrive."""
    early: bool | None = None
    """Publish a frame once it is complete. The default is true, unless `downsample` is given or an input is faster."""
    downsample: Literal["last", "closest", "mean", "best"] | None = None
    """What a frame takes of several values: the `last` to arrive (the default), the `closest` in time, their `mean`,
    or the `best` in quality and then the closest."""
    align: Literal["down", "nearest"] = "down"
    """Whether a reading goes to the frame at or before its time, or to the nearest."""
    time_resolution: Period | None = None
    """The step to which sensors cut their times, so that 16 ms reaches the frame at 16.67. The default is 1ms."""
    open_frames: Annotated[int, Field(ge=1, le=MOST_OPEN_FRAMES)] | None = None
    """How many frames can wait at once. One more pushes out the oldest. The default is as many as `lag` needs."""

    def periods(self) -> list[Fraction]:
        """Frames need not fall on whole ticks, but each needs a tick of its own."""
        period = self.frame_interval or 1 / (self.frame_rate or Fraction(1))
        return [period] if period < MILLISECOND else []

    def add_results(self, builder: Builder, name: str, signals: list[Signal]) -> Asset:
        """The asset for what is made of these signals' frames."""
        return builder.add_asset(name, self._period(builder, signals), self._batch(builder, signals))

    def add_concentrator(
        self, builder: Builder, target: str, signals: list[Signal], results: Asset | None, *more: object, spare: int = 0
    ) -> PlannedAdapter:
        """`target` is the dotted path of a Concentrator, which gets `more` after that class's own arguments.

        A frame has the signals in this order, and then so many `spare` points.
        """
        period = self._period(builder, signals)
        lag = _usual_lag(builder, signals) if self.lag is None else self.lag
        capacity = self.open_frames or min(MOST_OPEN_FRAMES, ceil(lag / period) + 2)
        cell = 2 if self.downsample in (None, "last") else 4
        outrun = any(0 < signal.asset.period <= period / builder.tick - 1 for signal in signals)
        early = not (self.downsample or outrun) if self.early is None else self.early
        waits = {concentrator.LAG: ceil(lag / builder.tick), concentrator.LEAD: ceil(self.lead / builder.tick)}
        if sum(waits.values()) + 2 * period / builder.tick >= TICK_MASK:
            most = describe_duration(float(TICK_MASK * builder.tick))
            problem = f"`lag`, `lead` and two frames must together be under {most} with this tick"
            raise builder.error("", f"{problem}. Shorten them, or set a coarser `tick`.")
        named = {
            **self._grid(builder, period),
            **waits,
            concentrator.EARLY: early,
            concentrator.SIGNALS: len(signals),
            concentrator.CELL: cell,
            concentrator.CAPACITY: capacity,
        }
        settings = in_slots(named, concentrator.SETTINGS_END, concentrator.COUNTERS)
        cells = {signal: concentrator.SLOT_WORDS + cell * place for place, signal in enumerate(signals)}
        inputs = {
            asset: Words([word for signal in own for word in self._column(signal, cells[signal])])
            for asset, own in by_asset(signals).items()
        }
        points, batch = len(signals) + spare + 1, self._batch(builder, signals)
        return builder.add_adapter(
            Call(target, settings, inputs, Call("swinggate.core.block.Block", points, batch), results, *more),
            reads=signals,
            produces=[results] if results else [],
            counters=in_slots(COUNTERS, concentrator.COUNTERS),
            knows_decades=self.knows_decades,
        )

    def _batch(self, builder: Builder, signals: list[Signal]) -> int:
        if not self.takes_batches:
            return 1
        most = BATCH_IN_A_REPLAY if builder.target.replay else BATCH_ON_A_BOARD
        return min(most, *(signal.asset.rows for signal in signals))

    def _period(self, builder: Builder, signals: list[Signal]) -> Fraction:
        if self.frame_rate and self.frame_interval:
            raise builder.error("frame_rate", "give either this or `frame_interval`.")
        if not (self.frame_rate or self.frame_interval):
            for asset in (asset for asset in by_asset(signals) if not asset.period):
                raise builder.error(
                    "frame_rate", f"missing, and {asset.name!r} has no period. Give the frames a second."
                )
            return max(signal.asset.period for signal in signals) * builder.tick
        period = self.frame_interval or 1 / (self.frame_rate or Fraction(1))
        if period < builder.tick:
            raise builder.error("frame_rate", "frames would be less than a tick apart. Set a finer `tick`.")
        return period

    def _grid(self, builder: Builder, period: Fraction) -> dict[int, int]:
        ticks, frames = (period / builder.tick).as_integer_ratio()
        if (frames + 1) * ticks > SMALL:
            raise builder.error(
                "frame_rate", "it has too many digits for this tick. Round it, or set a coarser `tick`."
            )
        if self.align == "nearest":
            slack = period / 2
        else:
            step = max(
                builder.tick, self.time_resolution or (MILLISECOND if period > 2 * MILLISECOND else builder.tick)
            )
            if step > period:
                raise builder.error("time_resolution", "it is longer than a frame. Shorten it, or lower the rate.")
            slack = step - step / Fraction(period / step).denominator  # the most that cutting takes off a frame's time
        cycle = lcm(ticks, builder.tick.denominator)
        cycle = cycle if cycle <= TICK_MASK else ticks
        return {
            concentrator.FRAMES: frames,
            concentrator.TICKS: ticks,
            concentrator.SLACK: int(slack / builder.tick * frames),
            concentrator.CYCLE: cycle,
            concentrator.INDEXES: cycle // ticks * frames,
        }

    def _column(self, signal: Signal, cell: int) -> list[int]:
        column = {concentrator.FROM: signal.at, concentrator.TO: cell}
        column[concentrator.METHOD], column[concentrator.TURN] = self._method(signal)
        return in_slots(column, concentrator.COLUMN_WORDS)

    def _method(self, signal: Signal) -> tuple[int, int]:
        """How to downsample it, and for the mean of an angle, the steps in a turn."""
        method = METHODS[self.downsample or "last"]
        if method != concentrator.MEAN:
            return method, 0
        turn = round((signal.wrap or 0) / signal.resolution)
        if signal.kind != "number" or (turn and (signal.bias or turn > TICK_MASK)):
            return concentrator.LAST, 0
        return method, turn


def _usual_lag(builder: Builder, signals: list[Signal]) -> Fraction:
    """An action's results come as much as a frame and its own lag after their time."""
    assets = by_asset(signals)
    delays = [
        asset.period * builder.tick + _usual_lag(builder, maker.reads)
        for maker in builder.adapters
        for asset in maker.produces
        if asset in assets and not asset.is_input
    ]
    return USUAL_LAG + max(delays, default=0)
