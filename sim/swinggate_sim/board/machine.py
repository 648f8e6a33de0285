"""The stand-in `machine` module, made afresh for each boot."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from swinggate_sim.board.analog import Adc, Converter, Dma, Registers
from swinggate_sim.board.uart import Uart

if TYPE_CHECKING:
    from swinggate_sim.board.board import SimulatedBoard

POWER_ON, WATCHDOG, SOFT_RESET = 1, 3, 5
_WATCHDOG_OFF = 0x4005B000  # the RP2040's register that clears bits of the watchdog's CTRL


class Reset(BaseException):
    """Unwinds the firmware when it resets the chip."""


class Pin:
    IN, OUT = 0, 1
    PULL_UP, PULL_DOWN = 1, 2

    machine: Machine

    def __init__(self, number: int, mode: int = IN, pull: int | None = None, value: int = 0) -> None:
        self.number = number
        self.level = value

    def value(self, level: int | None = None) -> int:
        if level is not None:
            self.level = int(level)
            self.machine.drive(self.number, self.level)
        return self.level

    __call__ = value

    def on(self) -> None:
        self.value(1)

    def off(self) -> None:
        self.value(0)


class Timer:
    ONE_SHOT = 0

    def __init__(self, now_us: Callable[[], int]) -> None:
        self.now_us = now_us
        self.due_us: int | None = None

    def init(self, mode: int, period: int, callback: Callable[[Timer], None]) -> None:
        self.due_us, self.callback = self.now_us() + 1000 * period, callback

    def deinit(self) -> None:
        self.due_us = None

    def run_if_due(self) -> None:
        if self.due_us is not None and self.now_us() >= self.due_us:
            self.deinit()
            self.callback(self)


class Machine:
    def __init__(self, board: SimulatedBoard, cause: int) -> None:
        self.board = board
        self.cause = cause
        self.uarts: dict[int, Uart] = {}
        self.timer = Timer(board.microseconds)
        self.watchdog_us = self.fed_us = 0
        self.mem32 = Registers(board.microseconds)
        wiring = {"converter": Converter(board.adc, board.seconds_at, board.microseconds), "registers": self.mem32}
        self.Pin = type("Pin", (Pin,), {"machine": self})
        self.ADC = type("ADC", (Adc,), wiring)
        self.rp2 = SimpleNamespace(DMA=type("DMA", (Dma,), wiring))

    def UART(self, number: int, baudrate: int = 115200, **settings: Any) -> Uart:
        board = self.board
        if number not in self.uarts:
            feed = board.uart.get(number, b"") if isinstance(board.uart, dict) else board.uart
            self.uarts[number] = Uart(b"" if number == board.host_uart else feed, lambda: board.seconds, board.stall)
        self.uarts[number].init(baudrate=baudrate, **settings)
        return self.uarts[number]

    def drive(self, pin: int, level: int) -> None:
        for number, uart in self.uarts.items():
            if self.board.direction_pins.get(number) == pin:
                uart.turn(bool(level))

    def Timer(self, number: int) -> Timer:
        return self.timer

    def WDT(self, timeout: int) -> SimpleNamespace:
        if timeout > self.board.profile.longest_watchdog_ms:
            raise ValueError("timeout is too long")
        self.watchdog_us = 1000 * timeout
        self.feed_watchdog()
        return SimpleNamespace(feed=self.feed_watchdog)

    def feed_watchdog(self) -> None:
        self.fed_us = self.board.microseconds()

    def watchdog_has_fired(self) -> bool:
        return 0 < self.watchdog_us < self.board.microseconds() - self.fed_us and not self.mem32[_WATCHDOG_OFF]

    def unique_id(self) -> bytes:
        return self.board.unique_id

    def reset_cause(self) -> int:
        return self.cause

    def reset(self) -> None:
        raise Reset

    def idle(self) -> None:
        """The time between passes is the board's to choose. This is where the firmware notices a Ctrl-C."""
        console = self.board.console
        if console.interrupted:
            console.interrupted = False
            raise KeyboardInterrupt
