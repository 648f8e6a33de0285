"""Plans how the board reads values that a sensor writes as text."""

from fractions import Fraction

from swinggate.inputs import parsing
from swinggate.inputs.affixes import NO_UNIT
from swinggate_common.units import format_number
from swinggate_host.model.builder import DEFAULT_RESOLUTION, Builder
from swinggate_host.model.code import Words
from swinggate_host.model.parts import Asset, Signal
from swinggate_host.model.settings import DeclaredPoint, Positive
from swinggate_host.model.slots import in_slots

LARGEST_DIVISOR = 10**8
MOST_PLACES = 40


class SensorPoint(DeclaredPoint):
    scale: Positive = Fraction(1)
    """What a written 1 is in the point's unit: 0.001 reads millivolts as volts."""
    unsigned: bool = False
    """It is never negative. With a `resolution` it then runs to 4,294,967,295 steps, and not half as far."""
    exact: bool = False
    """Its values are whole multiples of the resolution, so a door need not allow for rounding."""

    def add_written(
        self, builder: Builder, asset: Asset, name: str, per_unit: int = 1, usual: Fraction = DEFAULT_RESOLUTION
    ) -> list[int]:
        """Adds the signal and returns its format. The written number is `per_unit` times the value."""
        if self.kind != "number":
            signal = self.add_to(builder, asset, name)
            return _format(signal, parsing.LABEL if self.kind == "text" else parsing.BOOLEAN)
        # Without a resolution or a top, auto-ranging reaches much further than a 32nd bit.
        bias = 2**31 if self.unsigned and (self.resolution or self.max is not None) else 0
        point = self.model_copy(update={"min": self.min or Fraction(0)}) if self.unsigned and not bias else self
        signal = point.add_to(builder, asset, name, usual, rounded=not self.exact, bias=bias)
        step = signal.resolution * per_unit / self.scale
        for places in range(-MOST_PLACES, MOST_PLACES):
            divisor = step * Fraction(10) ** places
            if divisor.denominator == 1 and divisor <= LARGEST_DIVISOR:
                return _format(signal, parsing.UNSIGNED if bias else parsing.SIGNED, places, int(divisor))
        problem = f"steps of {format_number(signal.resolution)} are no short decimal at this scale"
        raise builder.error(f"points.{name}.resolution", f"{problem}. Make it the scale times a power of ten.")


def _format(signal: Signal, kind: int, places: int = 0, divisor: int = 1) -> list[int]:
    named = {
        parsing.KIND: kind,
        parsing.PLACES: places,
        parsing.DIVISOR: divisor,
        parsing.LOW: signal.low,
        parsing.HIGH: signal.high,
        parsing.OPEN_ENDS: signal.open_ends if signal.kind == "number" else 0,
        parsing.UNIT: NO_UNIT,
    }
    return in_slots(named, parsing.FORMAT_WORDS)


def parsing_arguments(
    signals: list[Signal], formats: list[list[int]], names: bytes, *, checked: bool, decimal_mark: str = "."
) -> tuple[object, ...]:
    """What the firmware's ParsingInput takes after its settings."""
    stride = max(map(len, formats), default=0)
    header = {parsing.DECIMAL_MARK: ord(decimal_mark), parsing.CHECKED: checked, parsing.STRIDE: stride}
    padded = (word for each in formats for word in each + [0] * (stride - len(each)))
    words = Words([*in_slots(header, parsing.FORMATS), *padded])
    return words, [(signal.at, signal.table) for signal in signals if signal.table], names
