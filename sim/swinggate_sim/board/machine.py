"""The stand-in `machine` module, made afresh for each boot."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from swinggate_sim.board.analog import Converter, SimulatedAdc
from swinggate_sim.board.dma import Dma, Registers
from swinggate_sim.board.pins import Counter, Pin, StateMachine, asm_pio
from swinggate_sim.board.uart import Uart

if TYPE_CHECKING:
    from swinggate_sim.board.board import SimulatedBoard

POWER_ON, HARD_RESET, WATCHDOG = 1, 2, 3
# Registers of an RP2's watchdog: why it last reset the chip, and the one that clears bits of its CTRL.
_REASON, _WATCHDOG_OFF = 8, 0x3000
_REASONS = {WATCHDOG: 1, HARD_RESET: 2}
_MOST_TIMER_INITS = 254  # on an ESP32 with MicroPython 1.26 to 1.28
_USB_FRAME = 0x50110048  # an RP2's SOF_RD


class Reset(BaseException):
    """Unwinds the firmware when it resets the chip."""


class Timer:
    ONE_SHOT, PERIODIC = 0, 1

    def __init__(self, board: SimulatedBoard) -> None:
        self.now_us = board.microseconds
        self.is_leaky = board.profile.platform == "esp32"
        self.inits = 0
        self.due_us: int | None = None

    def init(self, mode: int, period: int, callback: Callable[[Timer], None]) -> None:
        self.inits += 1
        if self.is_leaky and self.inits > _MOST_TIMER_INITS:
            raise RuntimeError("so many calls of Timer.init would stop the clock")
        self.mode, self.period_us, self.callback = mode, 1000 * period, callback
        self.due_us = self.now_us() + self.period_us

    def deinit(self) -> None:
        self.due_us = None

    def run_if_due(self) -> None:
        if self.due_us is not None and self.now_us() >= self.due_us:
            self.due_us = self.now_us() + self.period_us if self.mode == self.PERIODIC else None
            self.callback(self)


class Memory(Registers):
    def __init__(self, board: SimulatedBoard) -> None:
        super().__init__(board.microseconds)
        self.console = board.console

    def __missing__(self, address: int) -> int:
        return self.console.frame_number() if address == _USB_FRAME else 0


class Machine:
    def __init__(self, board: SimulatedBoard, cause: int) -> None:
        self.board = board
        self.cause = cause
        self.uarts: dict[int, Uart] = {}
        self.timer = Timer(board)
        self.watchdog_us = self.fed_us = 0
        self.mem32 = Memory(board)
        self._watchdog_at = 0x400D8000 if board.chip == "RP2350" else 0x40058000
        self.mem32[self._watchdog_at + _REASON] = _REASONS.get(cause, 0)
        wiring = {"converter": Converter(board.adc, board.seconds_at, board.microseconds), "registers": self.mem32}
        self.Pin: Any = type("Pin", (Pin,), {"edges_of": self.edges_of, "drive": self.drive, "watched": {}})
        self.Counter = Counter
        self.ADC = type("ADC", (SimulatedAdc,), wiring)
        self.rp2 = SimpleNamespace(DMA=type("DMA", (Dma,), wiring), StateMachine=StateMachine, asm_pio=asm_pio)

    def UART(self, number: int, baudrate: int = 115200, **settings: Any) -> Uart:
        board = self.board
        if number not in self.uarts:
            feed = board.uart.get(number, b"") if isinstance(board.uart, dict) else board.uart
            self.uarts[number] = Uart(b"" if number == board.host_uart else feed, lambda: board.seconds, board.stall)
            if board.profile.platform == "rp2":
                self.uarts[number].map_into(self.mem32, board.chip, number)
        self.uarts[number].init(baudrate=baudrate, **settings)
        return self.uarts[number]

    def edges_of(self, pin: int) -> int:
        for uart in self.uarts.values():
            if uart.rx and uart.rx.number == pin:
                return uart.edges()
        return self.board.pins(pin, self.board.seconds)

    def serve_pins(self) -> bool:
        """Runs the handlers of pins that have moved, and says whether any had."""
        moved = [pin for pin in self.Pin.watched.values() if pin.handled != self.edges_of(pin.number)]
        for pin in moved:
            pin.value()
        return bool(moved)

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
        self.mem32[self._watchdog_at + _WATCHDOG_OFF] = 0
        self.feed_watchdog()
        return SimpleNamespace(feed=self.feed_watchdog)

    def feed_watchdog(self) -> None:
        self.fed_us = self.board.microseconds()

    def watchdog_has_fired(self) -> bool:
        is_off = self.mem32[self._watchdog_at + _WATCHDOG_OFF]
        return 0 < self.watchdog_us < self.board.microseconds() - self.fed_us and not is_off

    def unique_id(self) -> bytes:
        return self.board.unique_id

    def reset_cause(self) -> int:
        return WATCHDOG if self.cause == HARD_RESET and self.board.profile.platform == "rp2" else self.cause

    def reset(self) -> None:
        raise Reset

    def idle(self) -> None:
        """The time between passes is the board's to choose."""
        self.risk_lost_alarm()
        self.notice_ctrl_c()

    def risk_lost_alarm(self) -> None:
        if self.board.chip == "RP2350" and self.board.implementation.version >= (1, 29):
            self.board.stall(60)

    def notice_ctrl_c(self) -> None:
        console = self.board.console
        if console.interrupted:
            console.interrupted = False
            raise KeyboardInterrupt
