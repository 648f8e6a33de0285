"""Debounces a pin in software: a level counts once it has lasted, with no edge, for the debounce time.

An interrupt tells of each edge, but not during a flash stall, which leaves only the news that there was one. If the
level is then as it was, the pin has been to the other and back.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.inputs.pins import InputPin
from swinggate.maths.integers import SMALL, words
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

UNSETTLED = const(-1)
_LONGEST_PASS_US = const(20_000)  # after a shorter pause, an edge that changed nothing was only noise

# The state. Times are the microsecond counter's.
_CHANGES = const(0)  # debounced ones, wrapping at SMALL, and odd while it is high; or UNSETTLED
_LEVEL = const(1)  # as last seen
_EDGE_AT = const(2)
_LOOKED_AT = const(3)
_DEBOUNCE = const(4)
_BLIND_US = const(5)  # the length of a pause that hid some edges
_STATE = const(6)


@micropython.viper
def _look(state: ptr32, level: int, now: int, has_moved: int) -> int:
    """Both the loop and the interrupt's handler call it. MicroPython starts no handler inside a kernel."""
    before = state[_CHANGES]
    changes = before
    if (now - state[_EDGE_AT]) & SMALL >= state[_DEBOUNCE]:
        changes = state[_LEVEL] if before < 0 else (before + ((before ^ state[_LEVEL]) & 1)) & SMALL
    if has_moved or level != state[_LEVEL]:
        paused = (now - state[_LOOKED_AT]) & SMALL
        if paused > state[_DEBOUNCE] + _LONGEST_PASS_US:
            state[_BLIND_US] = paused
            if level == state[_LEVEL] and changes == before:
                changes = (changes + 2) & SMALL
        state[_LEVEL] = level
        state[_EDGE_AT] = now
    state[_LOOKED_AT] = now
    state[_CHANGES] = changes
    return changes


class DebouncedPin(InputPin):
    def __init__(self, hardware: Hardware, number: int, pull: str, debounce_us: int) -> None:
        super().__init__(hardware, number, pull, debounce_us)
        self.ticks_us = hardware.ticks_us
        self.state = words(_STATE)
        self.state[_DEBOUNCE] = debounce_us
        self.state[_CHANGES] = self.seen = UNSETTLED  # those that its input knows of

    def open(self) -> None:
        self.pin = self.configured()
        self.state[_LEVEL] = self.pin.value()
        self.state[_EDGE_AT] = self.state[_LOOKED_AT] = self.ticks_us()
        self.pin.irq(self._on_edge)

    def _on_edge(self, pin: Any) -> None:
        _look(self.state, pin.value(), self.ticks_us(), 1)

    def changes(self) -> int:
        return _look(self.state, self.pin.value(), self.ticks_us(), 0)

    def is_settled(self) -> bool:
        """Whether its level is the one that has been counted, and seen."""
        return self.seen == self.state[_CHANGES] != UNSETTLED and self.seen & 1 == self.state[_LEVEL]

    def take_pulses(self) -> int:
        """The falls since the last call."""
        seen, self.seen = self.seen, self.changes()
        return 0 if seen == UNSETTLED else ((self.seen >> 1) - (seen >> 1)) & (SMALL >> 1)

    def take_blind_ms(self) -> int:
        blind, self.state[_BLIND_US] = self.state[_BLIND_US], 0
        return blind // 1000
