"""Plans how the board reads values that a sensor sends as binary fields."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import frexp
from struct import pack, unpack
from typing import Annotated, Literal

from pydantic import Field

from swinggate.inputs import packed
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Words
from swinggate_host.model.parts import Asset, Signal
from swinggate_host.model.settings import Number, PointSettings, Positive
from swinggate_host.model.slots import from_slot, in_slots, zeroed

Order = Literal["big", "little"]
FieldType = Literal["u8", "i8", "u16", "i16", "u24", "i24", "u32", "i32", "f32", "u64", "i64", "f64"]

IN_STEPS = {"f32": packed.FLOAT, "f64": packed.FLOAT_64, "i64": packed.SIGNED_64, "u64": packed.UNSIGNED_64}
FACTOR_BITS = 48
LIMB_BITS = 12
FLOAT_SHIFT = 127 + 23  # a float is its mantissa times 2 ** (exponent - this)
LARGEST_FACTOR = 10**30  # below this a subnormal float is 0 steps, as the board takes it to be


class PackedPoint(PointSettings):
    type: FieldType = "u16"
    """Unsigned, signed or float, and its size in bits."""
    bit: Annotated[int, Field(ge=0, le=31)] | None = None
    """Makes it true or false: this bit of the field, where 0 is the least significant."""
    scale: Positive = Fraction(1)
    """The value is the field times this, plus `add`."""
    add: Number = Fraction(0)
    """Added after scaling. It must be a whole number of steps."""
    invalid: int | None = None
    """The field's content when the sensor has no value, such as 0x7FFF. That sample is bad."""
    min: Number | None = None
    """The least that it can be. A value below is bad."""
    max: Number | None = None
    """The most that it can be. A value above is bad."""

    @property
    def size(self) -> int:
        return int(self.type[1:]) // 8

    def add_packed(self, builder: Builder, asset: Asset, name: str, key: str, places: Sequence[int]) -> list[int]:
        """Adds the signal and returns its format. `places` are its bytes in a record, the most significant first."""
        if self.bit is not None:
            if self.size == 8:
                raise builder.error(f"{key}.bit", f"a {self.type} is read only as a number. Set a narrower `type`.")
            if self.bit >= 8 * self.size:
                raise builder.error(
                    f"{key}.bit", f"a {self.type} has bits 0 to {8 * self.size - 1}. Set a wider `type`."
                )
            for unused in self.model_fields_set & {"scale", "add", "min", "max", "resolution"}:
                raise builder.error(f"{key}.{unused}", "a bit is only true or false. Remove this key.")
            signal, kind, scaling = (
                self.add_to(builder, asset, name, kind="boolean"),
                packed.BIT,
                {packed.SHIFT: self.bit},
            )
        elif self.type in IN_STEPS:
            exact = None if self.type[0] == "f" else self.scale
            resolution = self.resolution or exact
            signal = self.add_to(builder, asset, name, resolution=resolution, rounded=not exact or resolution != exact)
            kind = IN_STEPS[self.type]
            scaling = _float_factor(builder, key, self.scale / signal.resolution)
            self._place(builder, signal, key)
            if not self.resolution:
                builder.auto_range(signal)
        else:
            signal, scaling = self._add_integer(builder, asset, name, key), {}
            kind = packed.UNSIGNED if self.type[0] == "u" else packed.SIGNED
        named = {
            packed.POINT: signal.at,
            packed.KIND: kind,
            packed.SIZE: len(places[:4]),
            **from_slot(packed.BYTES, places[:4]),
            packed.LOW: signal.low,
            packed.HIGH: signal.high,
            packed.OPEN_ENDS: signal.open_ends,
        }
        named[packed.HAS_INVALID], named[packed.INVALID] = self._invalid(builder, key)
        if self.size == 8:
            builder.features.add("WITH_64_BITS")
            named[packed.LOWER] = places[4] - places[0]
            named[packed.INVALID], named[packed.INVALID_LOWER] = unpack(">ii", pack(">q", named[packed.INVALID]))
        return in_slots(zeroed(packed.FORMAT_WORDS) | named | scaling, packed.FORMAT_WORDS)

    def _add_integer(self, builder: Builder, asset: Asset, name: str, key: str) -> Signal:
        if self.resolution not in (None, self.scale):
            raise builder.error(f"{key}.resolution", "an integer's step is its `scale`. Set that instead.")
        bias = 2**31 if self.type == "u32" else 0
        signal = self.add_to(builder, asset, name, resolution=self.scale, bias=bias)
        self._place(builder, signal, key)
        least = -(1 << 8 * self.size - 1) if self.type[0] == "i" else -bias
        signal.low, signal.high = max(signal.low, least), min(signal.high, least + (1 << 8 * self.size) - 1)
        if signal.low > signal.high:
            raise builder.error(key, f"no {self.type} is within `min` and `max`. Give them after `scale` and `add`.")
        return signal

    def _place(self, builder: Builder, signal: Signal, key: str) -> None:
        steps = self.add / signal.resolution
        if steps.denominator != 1:
            raise builder.error(f"{key}.add", "it is not a whole number of steps. Use a `scale` filter for this.")
        signal.bias += int(steps)
        builder.limit(signal, self.min, self.max, key)

    def _invalid(self, builder: Builder, key: str) -> tuple[int, int]:
        if self.invalid is None:
            return 0, 0
        half = 1 << 8 * self.size - 1
        if not -half <= self.invalid < 2 * half:
            raise builder.error(f"{key}.invalid", f"a {self.type} cannot hold it. Give the field's raw content.")
        return 1, (self.invalid + half) % (2 * half) - half


def _float_factor(builder: Builder, key: str, factor: Fraction) -> dict[int, int]:
    """The shift and the limbs of the steps in a float's 1."""
    if not Fraction(1, LARGEST_FACTOR) < factor < LARGEST_FACTOR:
        raise builder.error(f"{key}.resolution", "it is too far from the `scale`. Bring them closer.")
    shift = FACTOR_BITS - frexp(factor)[1]
    whole = min(round(factor * Fraction(2) ** shift), (1 << FACTOR_BITS) - 1)
    limbs = (whole >> low & (1 << LIMB_BITS) - 1 for low in range(0, FACTOR_BITS, LIMB_BITS))
    return {packed.SHIFT: shift + FLOAT_SHIFT, **from_slot(packed.FACTOR, limbs)}


def packed_formats(formats: Iterable[list[int]]) -> Words:
    words = [word for each in formats for word in each]
    return Words([len(words) + 1, *words])
