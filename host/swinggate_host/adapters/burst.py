from fractions import Fraction
from math import ceil
from typing import Literal

from swinggate.actions import burst
from swinggate.core.clock import TICK_MASK
from swinggate_common.units import format_duration
from swinggate_host.adapters.concentrating import child_name
from swinggate_host.expressions import parse_expression
from swinggate_host.expressions.operands import own_point, spare_point
from swinggate_host.model.builder import BATCH, Builder
from swinggate_host.model.code import Call, Early, Name, Words
from swinggate_host.model.parts import Asset, Signal
from swinggate_host.model.selectors import find_signal
from swinggate_host.model.settings import Duration, Selecting, by_asset
from swinggate_host.model.slots import in_slots, zeroed

COUNTERS = {burst.TRIGGERS: "triggers", burst.SKIPPED: "triggers skipped", burst.CUT_SHORT: "bursts cut short"}
POINTS_A_SECOND = 4000  # at which a burst leaves: about a fifth of the emulated Pico's time
CLOCK_MARGIN = Fraction(102, 100)  # a sensor can run a little faster than its `period`
LARGEST_BLOCK = 512
POINTS_A_BLOCK = 24  # of results, after which it looks at the outputs again
LARGEST_RING = 1 << 24  # bytes; `check` holds it to the board's heap


class Burst(Selecting):
    """Every sample of the selected signals round each trigger, as `<name>.<point>`. A gap lies between two bursts."""

    type: Literal["capture"]
    when: str
    """A boolean signal, or a condition on one asset's signals. It triggers each time that it becomes true."""
    before: Duration = Fraction(1)
    """How long before a trigger its burst starts."""
    after: Duration = Fraction(1)
    """How long after a trigger its burst ends."""

    def plan(self, builder: Builder) -> None:
        assets = by_asset([signal for signal in self.select(builder) if not signal.in_report])
        if not assets:
            raise builder.error("signals", "an inventory's reports are sent whole. Select other signals.")
        condition, evaluate, reads = self._condition(builder, list(assets))
        for asset, signals in assets.items():
            name = child_name(self.asset_name, asset.name if len(assets) > 1 else "")
            self._plan_asset(builder, name, signals, condition, evaluate, reads)

    def _condition(self, builder: Builder, assets: list[Asset]) -> tuple[Signal, Name | None, list[Signal]]:
        """The point that triggers, any kernel that fills it in, and the signals read."""
        expression = parse_expression(builder, "when", self.when)
        own = assets[0] if len(assets) == 1 else None
        operands = {
            name: (own and own_point(own, name)) or find_signal(builder, name, "when") for name in expression.names
        }
        reads = list(dict.fromkeys(operands.values()))
        if len({signal.asset for signal in reads}) != 1:
            remedy = "To join several, make a boolean with a `compute` filter or a `calculation`, and name that."
            raise builder.error("when", f"it must read the signals of one asset. {remedy}")
        if reads[0].kind == "boolean" and self.when.strip() in operands:
            return reads[0], None, reads
        asset = reads[0].asset
        condition = expression.add_result(builder, asset, spare_point(asset), operands)
        if condition.kind != "boolean":
            raise builder.error("when", f"it must be true or false. Write it like: {reads[0].point} > 2")
        condition.hidden = True
        return condition, expression.compile(builder, operands, condition), reads

    def _plan_asset(
        self,
        builder: Builder,
        name: str,
        signals: list[Signal],
        condition: Signal,
        evaluate: Name | None,
        reads: list[Signal],
    ) -> None:
        source = signals[0].asset
        settings = self._settings(builder, signals, condition)
        results = builder.add_asset(name, source.period * builder.tick, ceil(POINTS_A_BLOCK / len(signals)))
        for signal in signals:
            builder.add_signal(results, signal.point, in_burst=True, **signal.facts())
        state = Words([*in_slots(zeroed(burst.SOURCES) | settings, burst.SOURCES), *(each.at for each in signals)])
        size = settings[burst.RING_END]
        ring = Early(Call("swinggate.maths.integers.words", size), 4 * size)
        outputs: list[int] = []
        planned = builder.add_adapter(
            Call(
                "swinggate.actions.burst.BurstRecorder",
                state,
                ring,
                source,
                results,
                condition.asset,
                evaluate,
                outputs,
            ),
            reads=list(dict.fromkeys([*signals, *reads])),
            produces=[results],
            counters=in_slots(COUNTERS, burst.COUNTERS),
            knows_decades=True,
        )
        planned.needs_order = False
        builder.finishers.append(lambda _: outputs.extend(_outputs_of(builder, results)))

    def _settings(self, builder: Builder, signals: list[Signal], condition: Signal) -> dict[int, int]:
        source = signals[0].asset
        if not source.period:
            problem = f"{source.name!r} has no period, so nothing says how many readings to hold"
            raise builder.error("signals", f"{problem}. Give its input a `period`, or select other signals.")
        before = builder.ticks_covering(self.before, "before", TICK_MASK - 1)
        after = builder.ticks_covering(self.after, "after", TICK_MASK - 1)
        period = source.period * builder.tick
        pace = max(1, min(burst.MOST_PACE // 2, burst.WHOLE_ROW * POINTS_A_SECOND * period // len(signals)))
        # A trigger can come a block after the readings of its time, or a whole window after if an action made it.
        is_prompt = condition.asset is source or condition.asset.is_input or condition.is_urgent
        lateness = 0 if is_prompt else 2 * condition.asset.period
        behind = ceil((before + lateness) * CLOCK_MARGIN / source.period) + min(LARGEST_BLOCK, 2 * BATCH // period) + 4
        capacity = behind + max(0, ceil(Fraction(after * (burst.WHOLE_ROW - pace), burst.WHOLE_ROW * source.period)))
        width = burst.RING_POINTS + 2 * len(signals)
        if 4 * width * capacity > LARGEST_RING:
            problem = f"it would hold {capacity:,} readings, one for each {format_duration(period)}"
            raise builder.error("before" if 2 * behind > capacity else "after", f"{problem}. Shorten it.")
        return {
            burst.BEFORE: before,
            burst.AFTER: after,
            burst.WHEN: condition.at,
            burst.PACE: pace,
            burst.CAPACITY: capacity,
            burst.RING_WIDTH: width,
            burst.RING_END: width * capacity,
        }


def _outputs_of(builder: Builder, results: Asset) -> list[int]:
    """The places, among the router's outputs, of those that queue these signals."""
    outputs = [adapter for adapter in builder.running_adapters() if adapter.role == "output"]
    return [
        outputs.index(stream.output)
        for stream in builder.streams
        if any(channel.signals[0].asset is results for channel in stream.channels)
    ]
