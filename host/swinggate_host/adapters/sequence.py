from fractions import Fraction
from math import atan, ceil, frexp, prod, tau
from typing import ClassVar, Literal

from swinggate.actions.sequence import (
    ANGLE_BIAS,
    ANGLE_STEP,
    BIAS_HIGH,
    BIAS_LOW,
    GAIN,
    PART_BITS,
    PHASE_WORDS,
    WORKING_WORDS,
)
from swinggate.maths.integers import SMALL
from swinggate.maths.phasors import STEPS, TURN_BITS
from swinggate_host.adapters.concentrating import Concentrating, child_name
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Words
from swinggate_host.model.parts import HIGHEST, Signal
from swinggate_host.model.selectors import Unmatched, find_signal
from swinggate_host.model.settings import Positive, Texts
from swinggate_host.model.slots import from_slot, in_slots

PHASES = {name: place for names in ("ABC", "123", ("L1", "L2", "L3"), "RST", "UVW") for place, name in enumerate(names)}
ROLES = [f"{part} of phase {phase}" for phase in "ABC" for part in ("magnitude", "angle")]
RADIANS = ("rad", "radian", "radians")
USUAL_ANGLE_STEP = Fraction(1, 10**4)
FINEST_ANGLE_STEP = Fraction(1, 10**6)
LARGEST_BIAS = 1 << 43
MOST_UNEQUAL_STEPS = 1000
ARCTANGENTS = [round(atan(2**-step) / tau * 2**TURN_BITS) for step in range(STEPS)]
CORDIC_GAIN_SQUARED = prod(1 + Fraction(1, 4**step) for step in range(STEPS))


class Sequence(Concentrating):
    """The sequences of three phasors, as `<name>.positive_magnitude`, `<name>.positive_angle` and so on.

    It uses the selected signals that have `phase` in their metadata. An angle has the unit `deg` or `rad`, or a `wrap`.
    """

    takes_batches: ClassVar[bool] = True

    type: Literal["sequence"]
    magnitudes: Texts = []
    """The magnitudes of A, B and C, by name, in place of metadata."""
    angles: Texts = []
    """Their angles. One with no unit is in degrees."""
    resolution: Positive | None = None
    """The step of the resulting magnitudes. The default suits their door, or else is that of the phases."""
    angle_resolution: Positive | None = None
    """The step of the resulting angles, in degrees. The default suits their door, or else is 0.0001."""

    def plan(self, builder: Builder) -> None:
        sets = {"": self._named(builder)} if self.magnitudes or self.angles else self._found(builder)
        for group, signals in sets.items():
            self._plan_child(builder, child_name(self.asset_name, group), signals)

    def _named(self, builder: Builder) -> list[Signal]:
        for key in (key for key in ("signals", "sources", "where", "group_by") if getattr(self, key)):
            raise builder.error(key, "give either this, or `magnitudes` and `angles`.")
        for key in (key for key in ("magnitudes", "angles") if len(set(getattr(self, key))) != 3):
            raise builder.error(key, "name three signals, for phases A, B and C.")
        keys = ("magnitudes", "angles")
        return [find_signal(builder, getattr(self, key)[phase], key) for phase in range(3) for key in keys]

    def _found(self, builder: Builder) -> dict[str, list[Signal]]:
        phased = [signal for signal in self.select(builder) if str(signal.meta.get("phase")).upper() in PHASES]
        if not phased:
            remedy = 'Give each point meta = { phase = "A" }, or name them in `magnitudes` and `angles`'
            raise Unmatched(f"{builder.where('signals')}: none has a phase. {remedy}.", "")
        sets, lacks = {}, []
        for group, signals in self.groups(builder, phased).items():
            places: dict[int, Signal] = {}
            for signal in signals:
                is_angle = bool(signal.wrap) or signal.unit.lower() in RADIANS
                place = 2 * PHASES[str(signal.meta["phase"]).upper()] + is_angle
                if places.setdefault(place, signal) is not signal:
                    problem = f"{places[place].name!r} and {signal.name!r} could both be the {ROLES[place]}"
                    remedy = 'Part them with `where` or `group_by`, or give an angle the unit "deg"'
                    raise builder.error("signals", f"{problem}. {remedy}.")
            if missing := [role for place, role in enumerate(ROLES) if place not in places]:
                lacks.append(f"{f'group {group!r}' if group else 'the selection'} has no {missing[0]}")
            else:
                sets[group] = [places[place] for place in sorted(places)]
        if not sets:
            raise builder.error("signals", f"{lacks[0]}. Check each point's `phase` and `unit`.")
        for lack in lacks:
            builder.warn("group_by", f"{lack}, so it gets no results.")
        return sets

    def _plan_child(self, builder: Builder, name: str, signals: list[Signal]) -> None:
        magnitudes = signals[::2]
        finest, coarsest = (pick(signal.resolution for signal in magnitudes) for pick in (min, max))
        for signal in signals:
            if signal.kind != "number" or abs(signal.bias) > LARGEST_BIAS:
                raise builder.error("signals", f"{signal.name!r} cannot be part of a phasor. Choose another.")
        if len({signal.unit for signal in magnitudes}) > 1 or coarsest > MOST_UNEQUAL_STEPS * finest:
            names = ", ".join(repr(signal.name) for signal in magnitudes)
            raise builder.error("signals", f"{names} differ in `unit` or `resolution`. Make them alike.")
        cells = list(ARCTANGENTS)
        for magnitude, angle in zip(magnitudes, signals[1::2], strict=True):
            cells += _phase_words(magnitude, angle, coarsest)

        results = self.add_results(builder, name, signals)
        shared = {
            key: value for key, value in signals[0].meta.items() if all(s.meta.get(key) == value for s in signals)
        }
        largest = max(max(-each.low - each.bias, each.high + each.bias) * each.resolution for each in magnitudes)
        for sequence in ("positive", "negative", "zero"):
            meta = shared | {"sequence": sequence}
            point = f"{sequence}_magnitude"
            made = builder.add_signal(results, point, self.resolution, finest, unit=signals[0].unit, low=0, meta=meta)
            made.high = min(HIGHEST, ceil(largest / made.resolution * Fraction(1001, 1000)))
            cells += _scale(coarsest / made.resolution)
            facts = {"unit": "deg", "wrap": Fraction(360), "meta": dict(meta)}
            made = builder.add_signal(results, f"{sequence}_angle", self.angle_resolution, USUAL_ANGLE_STEP, **facts)
            made.resolution = max(made.resolution, FINEST_ANGLE_STEP)
            builder.limit(made, Fraction(-180), Fraction(180), "angle_resolution")
            cells += _scale(360 / made.resolution / 2**TURN_BITS)
        for made in results.signals:
            made.rounded = True
        cells += [0] * WORKING_WORDS
        self.add_concentrator(builder, "swinggate.actions.sequence.Sequence", signals, results, Words(cells))


def _phase_words(magnitude: Signal, angle: Signal, common_step: Fraction) -> list[int]:
    gain = round(magnitude.resolution / common_step / 3 / CORDIC_GAIN_SQUARED * 2**30)
    turns = angle.resolution / (Fraction(tau) if angle.unit.lower() in RADIANS else angle.wrap or 360)
    step = round(turns * 2 ** (2 * TURN_BITS))
    parts = [(step >> PART_BITS * part) % (1 << PART_BITS) for part in range(4)]
    phase = {GAIN: gain, ANGLE_BIAS: round(angle.bias * turns * 2**TURN_BITS) & SMALL, **from_slot(ANGLE_STEP, parts)}
    phase[BIAS_HIGH], phase[BIAS_LOW] = divmod(magnitude.bias, 1 << PART_BITS)
    return in_slots(phase, PHASE_WORDS)


def _scale(factor: Fraction) -> list[int]:
    """A fraction of 2**30, and the bits to shift left by."""
    fraction, shift = frexp(factor)
    return [min(SMALL, round(fraction * 2**30)), shift]
