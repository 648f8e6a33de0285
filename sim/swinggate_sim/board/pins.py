"""Input pins, and the hardware that counts their pulses: an ESP32's counter, and an RP2's state machine."""

from collections.abc import Callable
from typing import Any

from swinggate.maths.integers import SMALL

PinFeed = Callable[[int, float], int]
"""How often a pin has changed by the board's `seconds`. It starts high, so an odd number means that it is low."""


def at_rest(pin: int, seconds: float) -> int:
    return 0


class Pin:
    """An edge's handler runs at the next read or in a sleep, once for any number of edges, as after a flash stall."""

    IN, OUT = 0, 1
    PULL_UP, PULL_DOWN = 1, 2
    IRQ_FALLING = 4

    watched: dict[int, "Pin"]  # those that have a handler
    edges_of: Callable[[int], int]
    drive: Callable[[int, int], None]

    def __init__(self, number: int, mode: int = IN, pull: int | None = None, value: int = 0) -> None:
        self.number, self.mode, self.level = number, mode, value
        self.handler: Callable[[Pin], None] | None = None
        self.handled = 0

    def irq(self, handler: Callable[["Pin"], None] | None, trigger: int = 0) -> None:
        self.handler, self.handled = handler, self.edges_of(self.number)
        self.watched.pop(self.number, None)
        if handler:
            self.watched[self.number] = self

    def value(self, level: int | None = None) -> int:
        if level is not None:
            self.level = int(level)
            self.drive(self.number, self.level)
        elif self.mode == self.IN:
            edges = self.edges_of(self.number)
            self.level = 1 - edges % 2
            if self.handler and edges != self.handled:
                self.handled = edges
                self.handler(self)
        return self.level

    __call__ = value

    def on(self) -> None:
        self.value(1)

    def off(self) -> None:
        self.value(0)

    def falls(self) -> int:
        return (self.edges_of(self.number) + 1) // 2


class Counter:
    """As much of `machine.Counter` as the pulse input uses. Every edge passes its filter."""

    FALLING = 2

    def __init__(self, unit: int, pin: Pin, edge: int, filter_ns: int) -> None:
        self.pin, self.zero = pin, pin.falls()

    def value(self, new: int) -> int:
        falls = self.pin.falls()
        count, self.zero = falls - self.zero, falls - new
        return count


class StateMachine:
    """Does what the pulse input's program does with clean edges. Only the emulated Pico runs the program itself."""

    def __init__(self, number: int, program: object, freq: int, in_base: Pin, jmp_pin: Pin) -> None:
        self.pin = in_base

    def get(self) -> int:
        return -self.pin.falls() & SMALL

    def _ignore(self, argument: int) -> None:
        pass

    put = active = exec = _ignore


def asm_pio(**options: int) -> Callable[[Any], Any]:
    return lambda program: program
