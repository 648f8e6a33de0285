"""Contacts and pulse meters."""

from fractions import Fraction
from math import ceil
from typing import Any, Literal

from swinggate.inputs.pulse import FULL_TURN
from swinggate.maths.integers import SMALL
from swinggate_common.units import format_duration, power_of_ten_within
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call, Early
from swinggate_host.model.parts import Asset
from swinggate_host.model.settings import Duration, Input, Meta, Period, Positive, Settings

MICROSECOND = Fraction(1, 10**6)
PULLS = {"up": "PULL_UP", "down": "PULL_DOWN", "none": ""}
LONGEST_DEBOUNCE = Fraction(10)
SHORTEST_PERIOD, LONGEST_PERIOD = Fraction(1, 100), Fraction(3600)
BLOCK_ROWS = 8
RATE_SECONDS = {"s": 1, "min": 60, "h": 3600}
# A Pico W's radio takes the lowest free state machine of the last block.
STATE_MACHINES = (0, 1, 2, 3, 7, 6, 5)
COUNTER_UNITS = {"rp2040": STATE_MACHINES, "rp2350": STATE_MACHINES, "esp32": range(8), "esp32s3": range(4)}
LONGEST_PCNT_FILTER = 12 * MICROSECOND
COUNTER_OVERHEAD = 4 * MICROSECOND  # that a level must last beyond the debounce time
LONGEST_STALL = Fraction(2, 5)  # of a flash write
PIO_PROGRAM = Early(Call("swinggate.inputs.pulse_program.assembled", HARDWARE), 0)
OPENED_HEAP = 256  # for each pin: the port's own objects, and the handler of its interrupt


def edge_watch(builder: Builder, pin: int, delay: Fraction) -> Call | None:
    """Wakes the board for a pin whose news can be read this long after an edge. A hosting program has its own loop."""
    if builder.target.hosted:
        return None
    return Call("swinggate.inputs.edge_watch.EdgeWatch", HARDWARE, pin, ceil(1000 * delay) + 2)


class PinPoint(Settings):
    pin: int
    """Its GPIO number."""
    pull: Literal["up", "down", "none"] = "up"
    """The chip's own resistor. `up` suits a contact or an open collector between the pin and ground."""
    debounce: Duration
    meta: Meta = {}
    """Your own metadata, for `where` and `group_by`."""

    def claim(self, builder: Builder, key: str) -> tuple[object, ...]:
        """Returns the arguments of the firmware's InputPin."""
        board = builder.board
        builder.pins.claim_pin(builder.where(f"{key}.pin"), self.pin)
        if self.pull != "none" and self.pin in board.input_only:
            problem = f"pin {self.pin} of the {board.title} has no pull resistors"
            raise builder.error(f"{key}.pull", f'{problem}. Use another pin, or fit one and set pull = "none".')
        if self.pull == "down" and board.chip == "rp2350":
            problem = "an RP2350's pull-down can leave a pin stuck high (erratum E9)"
            builder.warn(f"{key}.pull", f"{problem}. Fit one of 8.2 kilohms or less, or switch to ground.")
        if self.debounce > LONGEST_DEBOUNCE:
            raise builder.error(f"{key}.debounce", f"the longest is {format_duration(LONGEST_DEBOUNCE)}. Shorten it.")
        return HARDWARE, self.pin, PULLS[self.pull], round(self.debounce / MICROSECOND)


class ContactPoint(PinPoint):
    debounce: Duration = Fraction(1, 50)
    """How long a level must last, with no edge, to count."""
    invert: bool = False
    """True while the pin is low, as when a contact to ground is closed."""


class MeterPoint(PinPoint):
    debounce: Duration = 10 * MICROSECOND
    """How long each level must last to count. A reed switch or a relay needs about 5ms."""
    per_pulse: Positive = Fraction(1)
    """What each pulse adds to the total."""
    unit: str = ""
    """The total's engineering unit."""
    rate_per: Literal["s", "min", "h"] = "h"
    """The rate's unit of time. Per hour, a total in `kWh` has its rate in `kW`."""

    @property
    def highest_rate(self) -> Fraction:
        """Pulses a second that the debouncing lets through."""
        return 1 / (2 * (self.debounce + COUNTER_OVERHEAD))

    @property
    def rate_unit(self) -> str:
        if self.rate_per == "h" and self.unit.endswith("Wh"):
            return self.unit.removesuffix("h")
        return f"{self.unit or 1}/{self.rate_per}"


class PinInput(Input):
    period: Period = Fraction(1)

    def periods(self) -> list[Fraction]:
        return [self.period]

    def add_asset(self, builder: Builder) -> Asset:
        if not SHORTEST_PERIOD <= self.period <= LONGEST_PERIOD:
            raise builder.error("period", "it must be from 10ms to 1h.")
        return builder.add_asset(self.asset_name, self.period, BLOCK_ROWS)

    def add_input(self, builder: Builder, target: str, asset: Asset, pins: list[Call], notes: list[str]) -> None:
        self.finish_asset(builder, asset, None)
        call = Call(target, HARDWARE, asset, builder.ticks(self.period, "period"), pins)
        builder.add_adapter(call, produces=[asset], counters=["missed"], heap=OPENED_HEAP * len(pins)).notes = notes


class Digital(PinInput):
    """Contacts and other logic levels, each as true or false."""

    type: Literal["digital"]
    period: Period = Fraction(1)
    """The time between readings while nothing changes. A change makes one at once."""
    points: dict[str, ContactPoint]
    """Its points, by name."""

    def plan(self, builder: Builder) -> None:
        asset = self.add_asset(builder)
        contacts = []
        for name, point in self.points.items():
            wiring = point.claim(builder, f"points.{name}")
            contacts.append(Call("swinggate.inputs.digital.Contact", *wiring, int(point.invert)))
            builder.add_signal(asset, name, kind="boolean", meta=dict(point.meta))
        self.add_input(builder, "swinggate.inputs.digital.Digital", asset, contacts, [])


class Pulse(PinInput):
    """Pulse meters. Each point is a total since the board started, and has its rate beside it as `<point>_rate`."""

    type: Literal["pulse"]
    period: Period = Fraction(1)
    """The time between readings."""
    points: dict[str, MeterPoint]
    """Its meters, by name."""

    def plan(self, builder: Builder) -> None:
        asset = self.add_asset(builder)
        meters, notes = [], []
        for name, point in self.points.items():
            counter, limit = _counter(builder, f"points.{name}", point)
            rate = _add_signals(builder, asset, name, point)
            # Counting in software takes the pin's one interrupt.
            watch = None if counter.name == "DebouncedPin" else edge_watch(builder, point.pin, point.debounce)
            meters.append(Call("swinggate.inputs.pulse.Meter", counter, rate, watch))
            notes.append(f"Pulses of {asset.name}.{name}: {limit}.")
        self.add_input(builder, "swinggate.inputs.pulse.Pulse", asset, meters, notes)


def _counter(builder: Builder, key: str, point: MeterPoint) -> tuple[Call, str]:
    """What counts its pulses, and how fast they may come."""
    wiring, board = point.claim(builder, key), builder.board
    has_pio, units = board.chip.startswith("rp2"), COUNTER_UNITS.get(board.chip)
    if not units or (not has_pio and point.debounce > LONGEST_PCNT_FILTER):
        cause = "its counters cannot debounce for over 12us" if units else "it has no counter"
        rate = _a_second(1 / (LONGEST_STALL + 2 * point.debounce))
        limit = f"up to {rate}. The {board.title} counts them in software, as {cause}; faster ones leave a gap"
        return Call("swinggate.inputs.debounce.DebouncedPin", *wiring), f"{limit} at each flash write"
    unit = next((each for each in units if f"counter {each}" not in builder.pins.users), None)
    if unit is None:
        raise builder.error(key, f"the {board.title} can count {len(units)} pulse meters. Move this to another board.")
    builder.pins.users[f"counter {unit}"] = builder.where(key)
    limit = f"up to {_a_second(point.highest_rate)}, counted in hardware"
    if has_pio:
        return Call("swinggate.inputs.pulse_counters.PioCounter", *wiring, unit, PIO_PROGRAM), limit
    return Call("swinggate.inputs.pulse_counters.PcntCounter", *wiring, unit), f"{limit} by MicroPython 1.26 or later"


def _a_second(rate: Fraction) -> str:
    step = power_of_ten_within(rate / 10)
    return f"{float(rate // step * step):,g} a second"


def _add_signals(builder: Builder, asset: Asset, name: str, point: MeterPoint) -> int:
    """Returns the stored rate for 1,000 pulses a second. Its steps are the finest in which the highest rate fits."""
    total: dict[str, Any] = {"unit": point.unit, "low": 0, "high": FULL_TURN, "wrap": FULL_TURN * point.per_pulse}
    total["from_boot"] = not builder.target.replay  # a recording starts anywhere
    builder.add_signal(asset, name, point.per_pulse, meta=dict(point.meta), **total)
    at_1khz = 1000 * point.per_pulse * RATE_SECONDS[point.rate_per]
    step = 10 * power_of_ten_within(at_1khz * max(1, ceil(point.highest_rate / 1000)) / SMALL)
    rate: dict[str, Any] = {"unit": point.rate_unit, "low": 0, "high": SMALL, "rounded": True}
    builder.add_signal(asset, f"{name}_rate", step, meta=dict(point.meta), **rate)
    return round(at_1khz / step)
