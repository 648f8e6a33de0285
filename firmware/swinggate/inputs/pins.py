"""What contacts and pulse meters share: an input pin, and a reading for each period and for each piece of news."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import Adapter
from swinggate.core.block import POINTS
from swinggate.core.clock import TICK_MASK
from swinggate.core.deadline import DUE_ERA, DUE_TICK, PERIOD, advance, every, lateness, ms_until, schedule
from swinggate.maths.integers import wrapping_add
from swinggate.quality import MISSED
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.block import Block
    from swinggate.core.gateway import Hardware
    from swinggate.shim import ptr32

_GAPS = const(0)
_LOOK_MS = const(5)  # a look costs a Pico up to 0.2 ms


class InputPin:
    def __init__(self, hardware: Hardware, number: int, pull: str, debounce_us: int) -> None:
        """`pull` is the name of a constant of `machine.Pin`, or empty."""
        self.hardware = hardware
        self.number = number
        self.pull = pull
        self.debounce_us = debounce_us

    def open(self) -> None:
        """Called once. It goes on while its input is stopped, so that no pulse is lost then."""
        raise NotImplementedError

    def configured(self) -> Any:
        pin = self.hardware.machine.Pin
        return pin(self.number, pin.IN, getattr(pin, self.pull) if self.pull else None)


class PinInput(Adapter):
    """A reading has the time at which it is taken, and no two share a tick."""

    def __init__(self, hardware: Hardware, block: Block, period: int, pins: list[Any]) -> None:
        super().__init__(1)
        self.clock = hardware.clock
        self.block = block
        self.due = every(period)
        self.pins = pins
        self.opened = 0
        self.last_tick = self.looked_ms = 0
        self.has_news = self.has_missed = False

    def start(self) -> None:
        while self.opened < len(self.pins):
            self.pins[self.opened].open()
            self.opened += 1
        clock = self.clock
        self.last_tick = clock.tick
        schedule(self.due, clock.era, clock.tick + 1, self.due[PERIOD])

    def poll(self) -> None:
        clock, due, block = self.clock, self.due, self.block
        may_be_due = clock.tick >= due[DUE_TICK] or clock.era != due[DUE_ERA]
        passed = (clock.ms - self.looked_ms) & TICK_MASK
        if passed < (1 if may_be_due else _LOOK_MS):
            return
        self.looked_ms = clock.ms
        self.look(passed)
        if may_be_due and (late := lateness(due, clock.era, clock.tick)) >= 0:
            advance(due, late // due[PERIOD] + 1)
            self.has_news = True
        if not (self.has_news or self.has_missed) or clock.tick == self.last_tick or block.is_full():
            return
        self.last_tick = clock.tick
        self.has_news = self.has_missed  # a reading follows a gap
        if self.has_missed:
            self.has_missed = False
            block.add_gap(clock.era, clock.tick, MISSED)
            self.count(_GAPS)
        else:
            self.read(block.rows, block.add(clock.era, clock.tick) + POINTS)
            self.processed = wrapping_add(self.processed, 1)

    def may_sleep_ms(self) -> int:
        if self.has_news or self.has_missed:
            return 0
        next_look = max(_LOOK_MS, self.quiet_ms()) - ((self.clock.ms - self.looked_ms) & TICK_MASK)
        return min(next_look, ms_until(self.due, self.clock))

    def quiet_ms(self) -> int:
        """How long after the last look the pins can have no news."""
        return 0

    def look(self, passed_ms: int) -> None:
        """Keeps up with the pins. It may set `has_news` and `has_missed`."""

    def read(self, rows: ptr32, at: int) -> None:
        """Fills in the points, which start at `at`."""
