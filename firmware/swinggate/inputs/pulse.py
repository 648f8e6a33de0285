"""Pulse meters. Each makes a total, and a rate that comes from the time between its pulses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from swinggate.core.adapter import LONGEST_SLEEP_MS
from swinggate.inputs.pins import PinInput
from swinggate.maths.integers import SMALL, multiply_divide
from swinggate.quality import BAD, OVER_RANGE
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.inputs.edge_watch import EdgeWatch
    from swinggate.shim import ptr32

    class PulseCounter(Protocol):
        def open(self) -> None: ...

        def take_pulses(self) -> int:
            """Since the last call."""

        def take_blind_ms(self) -> int:
            """The length of any pause since the last call in which the pin moved, and it could count one at most."""


FULL_TURN = const(1_000_000_000)  # pulses, after which a total goes round
_OVERDUE = const(3)  # intervals with no pulse, after which the flow has stopped
_LONGEST_MS = const(1 << 28)
_SLOW_MS = const(20)  # between pulses; closer ones are not worth an interrupt each


class Meter:
    def __init__(self, counter: PulseCounter, rate_at_1khz: int, watch: EdgeWatch | None) -> None:
        self.counter = counter
        self.watch = watch
        self.rate_at_1khz = rate_at_1khz
        self.total = self.rate = 0
        self.is_flowing = False
        self.idle_ms = 0  # since the last pulse
        self.interval_ms = _LONGEST_MS  # between pulses, where that is known
        self.pulses = self.span_ms = 0  # that the rate has yet to take in

    def open(self) -> None:
        self.counter.open()

    def look(self, passed_ms: int) -> bool:
        """True if pulses may have been lost."""
        self.idle_ms = min(self.idle_ms + passed_ms, _LONGEST_MS)
        if pulses := self.counter.take_pulses():
            self.total = (self.total - FULL_TURN + pulses) % FULL_TURN
            if self.is_flowing:  # or else these only start the first interval
                self.pulses += pulses
                self.span_ms += self.idle_ms
            self.is_flowing = True
            self.idle_ms = 0
        return self.counter.take_blind_ms() > self.interval_ms

    def take_rate(self) -> int:
        span = self.span_ms
        if span:
            self.rate = multiply_divide(self.pulses, self.rate_at_1khz, span >> 1, span)
            self.interval_ms = min(span // self.pulses, _LONGEST_MS)
            self.pulses = self.span_ms = 0
        elif self.idle_ms > _OVERDUE * self.interval_ms:
            self.rate, self.is_flowing, self.interval_ms = 0, False, _LONGEST_MS
        elif self.idle_ms:
            self.rate = min(self.rate, self.rate_at_1khz // self.idle_ms)  # as if the next pulse came now
        return self.rate


class Pulse(PinInput):
    def start(self) -> None:
        super().start()
        self.has_news = True

    def look(self, passed_ms: int) -> None:
        for meter in self.pins:
            if meter.look(passed_ms):
                self.has_missed = True

    def quiet_ms(self) -> int:
        for meter in self.pins:
            if not (meter.idle_ms > _SLOW_MS and meter.watch and meter.watch.is_quiet()):
                return 0
        return LONGEST_SLEEP_MS

    def read(self, rows: ptr32, at: int) -> None:
        for meter in self.pins:
            rows[at] = meter.total
            rows[at + 1] = 0
            if self.processed:  # the first reading comes too soon to know of a flow
                rows[at + 2] = rate = meter.take_rate()
                rows[at + 3] = 0 if rate < SMALL else BAD | OVER_RANGE
            at += 4
