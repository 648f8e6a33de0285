from fractions import Fraction
from typing import ClassVar, Literal

from swinggate.actions import door
from swinggate.actions.door import geometry, state
from swinggate.maths.integers import SMALL
from swinggate_common.errors import suggest
from swinggate_common.units import format_number, power_of_ten_within
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call
from swinggate_host.model.parts import Asset, PlannedChannel, Signal
from swinggate_host.model.settings import Duration, Period, Positive, Selecting, Texts, by_asset, carried_points
from swinggate_host.model.slots import in_slots

MODES = {"strict": state.STRICT, "fitted": state.FITTED, "classic": state.CLASSIC}
COUNTERS = {state.EXEMPT: "inside min_interval", state.TIME_STEPS: "times not rising"}
FINEST_SCALE = 64
ROUNDING = Fraction(51, 100)  # steps that a rounded value may be off, with a margin for the rounder's own error


def suitable_resolution(deviation: Fraction, kind: str) -> Fraction:
    """The classic door is for matching other tools, which do not round, so it gets finer steps."""
    return power_of_ten_within(deviation / (1000 if kind == "classic" else 64))


class Door(Selecting):
    """A swinging door for each selected signal. Outputs then get only the points that it keeps."""

    plans_last: ClassVar[bool] = True

    type: Literal["door"]
    deviation: Positive | dict[str, Positive] | None = None
    """How far a sample may lie from the line through the kept points: one number, or a table by signal name."""
    door: Literal["strict", "fitted", "classic"] = "strict"
    """`strict` keeps real samples, `fitted` sends the fewest bytes, and `classic` matches StreamPipes and IoTDB."""
    min_interval: Duration = Fraction(0)
    """A sample at most this long after a kept point is not kept, whatever its value."""
    max_interval: Period | None = None
    """The first sample at least this long after a kept point is kept."""
    carry: Texts = []
    """Other points of the reading, to send with each kept one."""

    def plan(self, builder: Builder) -> None:
        if self.max_interval is not None and self.max_interval <= self.min_interval:
            raise builder.error("max_interval", "it must be longer than `min_interval`.")
        signals = [signal for signal in self.select(builder) if not signal.in_report]
        if isinstance(self.deviation, dict):
            names = [name for signal in signals for name in (signal.name, signal.point)]
            for name in self.deviation.keys() - names:
                raise builder.error(f"deviation.{name}", f"this door has no such signal. {suggest(name, names)}")
        if not signals:
            raise builder.error("signals", "an inventory's reports are sent whole. Select other signals.")
        for asset, points in by_asset(signals).items():
            self._plan_asset(builder, asset, points)

    def _plan_asset(self, builder: Builder, asset: Asset, signals: list[Signal]) -> None:
        carried = carried_points(builder, asset, self.carry)
        signals = [signal for signal in signals if signal not in carried]
        if carried and len(signals) != 1:
            raise builder.error("carry", f"select exactly one other point of {asset.name!r}, to be the one compressed.")
        for signal in (*signals, *carried):
            for other in builder.channels:
                if signal in other.signals and other.maker:
                    problem = f"{signal.name!r} already goes through {other.maker.name!r}"
                    raise builder.error("signals", f"{problem}. Select each signal in one door only.")
        channels = [builder.add_channel(signal, door=self.door) for signal in signals]
        columns = [self._column(builder, channel) for channel in channels]
        channels += [builder.add_channel(signal, door="carried") for signal in carried]
        entries = [
            {state.CARRIED_POINT: each.signals[0].at, state.CARRIED_CHANNEL: each.number}
            for each in channels[len(signals) :]
        ]
        carry = [word for entry in entries for word in in_slots(entry, state.CARRIED_WORDS)]
        planned = builder.add_adapter(
            Call("swinggate.actions.door.Door", asset.rows, columns, carry),
            reads=[*signals, *carried],
            counters=in_slots(COUNTERS, state.COUNTERS),
            knows_decades=True,
        )
        builder.features |= {f"WITH_{self.door.upper()}", *(["WITH_CARRY"] if carried else [])}
        for channel in channels:
            channel.maker = planned
        # The spare room lets one call run many columns.
        builder.reserve_points(door.points_emitted(asset.rows, len(carried)) + 2 * min(len(signals) - 1, 16))

    def _deviation(self, builder: Builder, signal: Signal) -> Fraction:
        if signal.kind != "number":
            return Fraction(0)
        deviation = self.deviation
        if isinstance(deviation, dict):
            deviation = deviation.get(signal.name, deviation.get(signal.point))
        if deviation is None:
            raise builder.error("deviation", f"{signal.name!r} has none. Give one, in its own unit.")
        builder.wishes[signal.name] = suitable_resolution(deviation, self.door)
        return deviation

    def _column(self, builder: Builder, channel: PlannedChannel) -> list[int]:
        signal, description = channel.signals[0], channel.description
        deviation = self._deviation(builder, signal)
        steps = deviation / signal.resolution
        if signal.rounded and self.door != "classic":
            steps -= ROUNDING
            if steps < 0 and builder.wished_resolutions:
                problem = f"{signal.name!r} is rounded to steps of {format_number(signal.resolution)}"
                raise builder.error("deviation", f"{problem}, too coarse to hold it. Set a finer `resolution`.")
        # Enough fractions of a step that the tolerance loses under 2%, and no more, as products must stay narrow.
        scale = 1
        while scale < FINEST_SCALE and steps * scale < FINEST_SCALE and steps * scale % 1:
            scale *= 2
        if steps.denominator <= FINEST_SCALE and self.door == "classic":
            scale = steps.denominator  # ties must be exact
        tolerance = max(0, min(int(steps * scale), door.LARGEST_TOLERANCE))
        quarter = 0
        if signal.wrap and not signal.step:
            quarter = max(1, min(signal.wrap / 4 // signal.resolution, geometry.LARGEST_RISE // scale))
        mode = state.STEP if signal.step else MODES[self.door]
        minimum = builder.ticks(self.min_interval // builder.tick * builder.tick, "min_interval", SMALL - 1)
        minimum = 0 if signal.is_urgent else minimum
        maximum = SMALL if self.max_interval is None else min(SMALL, -(-self.max_interval // builder.tick))
        description.deviation, description.min_interval = format_number(deviation), minimum
        if mode == state.FITTED:
            tolerances = (door.tolerance_at(level, tolerance, scale, quarter) for level in range(door.LEVELS))
            description.grids = [door.grid_for(each, scale) for each in tolerances]
        builder.features |= {*(["WITH_STEP"] if signal.step else []), *(["WITH_MIN_INTERVAL"] if minimum else [])}
        settings = {
            state.POINT: signal.at,
            state.OUT_CHANNEL: channel.number,
            state.MODE: mode,
            state.SCALE: scale,
            state.BASE_TOLERANCE: tolerance,
            state.MIN_INTERVAL: minimum,
            state.MAX_INTERVAL: maximum,
            state.QUARTER_TURN: quarter,
            state.HURRIED: signal.asset.hurried,
        }
        return in_slots(settings, state.SETTINGS)
