"""Hardware that counts a pin's falls, whatever the processor is doing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.inputs.pins import InputPin
from swinggate.maths.integers import SMALL
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

_PIO_HZ = const(2_000_000)  # a turn of either of the program's loops is then a microsecond
_PUSH_COUNT = const(0x403E)  # `in x, 30`, which pushes a small int


class HardwareCounter(InputPin):
    def __init__(
        self, hardware: Hardware, number: int, pull: str, debounce_us: int, unit: int, program: Any = None
    ) -> None:
        super().__init__(hardware, number, pull, debounce_us)
        self.unit = unit
        self.program = program

    def take_blind_ms(self) -> int:
        return 0


class PioCounter(HardwareCounter):
    """A state machine of an RP2."""

    def open(self) -> None:
        pin = self.configured()
        self.machine = self.hardware.rp2.StateMachine(self.unit, self.program, freq=_PIO_HZ, in_base=pin, jmp_pin=pin)
        self.machine.put(self.debounce_us)
        self.left = 0  # it counts down, from wherever it was
        self.take_pulses()
        self.machine.active(1)

    def take_pulses(self) -> int:
        self.machine.exec(_PUSH_COUNT)
        before, self.left = self.left, self.machine.get()
        return int((before - self.left) & SMALL)


class PcntCounter(HardwareCounter):
    """A pulse counter unit of an ESP32."""

    def open(self) -> None:
        machine = self.hardware.machine
        if not hasattr(machine, "Counter"):
            raise OSError("counting needs MicroPython 1.26 or later")
        falling = machine.Counter.FALLING
        self.counter = machine.Counter(self.unit, self.configured(), edge=falling, filter_ns=1000 * self.debounce_us)
        self.configured()  # again, since the counter's driver turns the pull-up on

    def take_pulses(self) -> int:
        return int(self.counter.value(0))  # this moves an offset, and so loses none
