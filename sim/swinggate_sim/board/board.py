"""A board that its caller steps. Given the same calls, it does the same."""

from collections.abc import Callable, Mapping
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import Any

from swinggate.core.gateway import Gateway
from swinggate.startup.trial import ACTIVE
from swinggate_sim.board.analog import AdcFeed, generated
from swinggate_sim.board.console import SimulatedConsole
from swinggate_sim.board.filesystem import Files, Filesystem
from swinggate_sim.board.flash import Flash, PowerFailure
from swinggate_sim.board.interpreter import Interpreter
from swinggate_sim.board.machine import HARD_RESET, POWER_ON, WATCHDOG, Machine, Reset
from swinggate_sim.board.pins import PinFeed, at_rest
from swinggate_sim.board.poller import Poller
from swinggate_sim.board.profiles import RP2, Profile
from swinggate_sim.board.radio import Radio
from swinggate_sim.board.uart import UartFeed
from swinggate_sim.loading import load_plan

USUAL_PASS = 0.004  # seconds
DEVICE_STRIDE_NS = 4_000_000  # how often a UART's device runs while the firmware does not
MOST_DEVICE_STRIDES = 1000  # in one stall


class SimulatedBoard:
    """`source` and `plugins` are a plan's. `seconds` is true time since the board was made, across all its boots.

    `uart` is one feed for every UART, or feeds by number. `host_uart` is the UART that `send` and `receive` use, in
    place of the console. `drift_ppm` makes the board's crystal fast, or slow. `first_ticks_us` is the microsecond
    counter at each boot; it wraps at TICKS_PERIOD. `seed` sets the unique id, and `urandom` by default.
    `direction_pins` gives, by UART, the GPIO that turns an RS-485 transceiver: nothing is received while it is high.
    `chip` is the name that MicroPython gives it, for the quirks of one in a family: `RP2350`.
    With a `clock`, such as `time.monotonic`, `step` keeps the board's time up with it.
    `flash` is a blank Pico's by default. A test reaches what is on it through `files`.
    `radio` is its Wi-Fi, if it has any.
    """

    machine: Machine
    at_repl: bool
    sleep: Poller | None  # the wait that the firmware is in
    release: str  # the folder that `main.py` chose
    _cause_of_reset: int  # of one that the firmware has asked for

    def __init__(
        self,
        source: str,
        plugins: Mapping[str, Path] | None = None,
        *,
        profile: Profile = RP2,
        chip: str = "",
        adc: AdcFeed = generated,
        pins: PinFeed = at_rest,
        uart: UartFeed | dict[int, UartFeed] = b"",
        host_uart: int | None = None,
        direction_pins: Mapping[int, int] | None = None,
        seed: int | str = 0,
        urandom: Callable[[int], bytes] | None = None,
        drift_ppm: float = 0,
        first_ticks_us: int = 0,
        pass_seconds: float = USUAL_PASS,
        clock: Callable[[], float] | None = None,
        flash: Flash | None = None,
        radio: Radio | None = None,
    ) -> None:
        self.plan, self.plugins = load_plan(source, {}), plugins or {}
        self.profile, self.adc, self.uart = profile, adc, uart
        self.chip, self.pins, self.radio = chip, pins, radio
        self.implementation = SimpleNamespace(
            name="cpython", version=(0, 0, 0), _mpy=0, _machine=f"Simulated board with {chip}"
        )
        self.source_of: Callable[[bytes], tuple[str, Mapping[str, Path]]] | None = None  # a plan's, by its plan.mpy
        self.host_uart, self.direction_pins = host_uart, direction_pins or {}
        self.first_ticks_us, self.pass_seconds = first_ticks_us, pass_seconds
        random = Random(seed)
        self.unique_id = random.randbytes(profile.id_size)
        self.urandom = urandom or random.randbytes
        self.flash = flash or Flash(seed=seed)
        self._mount()
        if not self.files:
            self.files[ACTIVE] = "simulated"
        self.console = SimulatedConsole(profile, self.stall, lambda: self.seconds)
        self.boots = 0
        self.booted_at = 0.0  # in `seconds`
        self._nanoseconds = self._boot_nanoseconds = 0
        self.rate = 1 + drift_ppm / 1e6
        self._clock, self._origin = clock, clock() if clock else 0.0
        self._restart(POWER_ON)
        self.step(0)

    @property
    def seconds(self) -> float:
        return self._nanoseconds / 1e9

    @property
    def gateway(self) -> Gateway:
        """The running one, which each boot replaces."""
        gateway: Gateway | None = self._supervisor and self._supervisor.gateway
        if gateway is None:
            raise RuntimeError("the gateway has not started: step the board, and see what it prints")
        return gateway

    def step(self, seconds: float | None = None) -> None:
        """Lets `seconds` go by, or else `pass_seconds`, and runs one pass unless the firmware is still asleep.

        With a clock, it runs all that are due.
        """
        if self._clock and seconds is None:
            self.run(self._clock() - self._origin - self.seconds)
            return
        self.stall(self.pass_seconds if seconds is None else seconds)
        if self._cause_of_reset or self.machine.watchdog_has_fired():
            self._restart(self._cause_of_reset or WATCHDOG)
        try:
            self._pass()
        except Reset:
            self._cause_of_reset = HARD_RESET
        except PowerFailure:
            self.cut_power(self.flash.seconds_off)

    def run(self, seconds: float) -> None:
        """Runs passes, `pass_seconds` apart, for this long."""
        end = self._nanoseconds + round(seconds * 1e9)
        while self._nanoseconds < end:
            self.step(min(self.pass_seconds, (end - self._nanoseconds) / 1e9))

    def stall(self, seconds: float) -> None:
        """Time goes by with no pass. If it is long enough, the next `step` finds that the watchdog has fired."""
        end = self._nanoseconds + round(seconds * 1e9)
        uarts = [uart for uart in self.machine.uarts.values() if uart.device]
        stride = max(DEVICE_STRIDE_NS, (end - self._nanoseconds) // MOST_DEVICE_STRIDES)
        while uarts and self._nanoseconds < end:
            self._nanoseconds = min(self._nanoseconds + stride, end)
            for uart in uarts:
                uart.advance()
        self._nanoseconds = end

    def doze(self, seconds: float) -> None:
        """Time goes by as if in passes that found nothing to do. The clock must still be read every 17 minutes."""
        self.stall(seconds)
        self.machine.feed_watchdog()

    def has_unread_input(self) -> bool:
        if self.host_uart is None:
            return bool(self.console.inbound)
        uart = self.machine.uarts.get(self.host_uart)
        return bool(uart and (uart.on_the_line or uart.received))

    def send(self, sent: bytes) -> None:
        if self.host_uart is None:
            self.console.arrive(sent)
        elif uart := self.machine.uarts.get(self.host_uart):
            uart.on_the_line += sent

    def receive(self) -> bytes:
        waiting = self.console.outbound
        if self.host_uart is not None:
            waiting = (
                self.machine.uarts[self.host_uart].written if self.host_uart in self.machine.uarts else bytearray()
            )
        received = bytes(waiting)
        waiting.clear()
        return received

    def cut_power(self, seconds: float = 0) -> None:
        """Only files survive. The board starts again after this long."""
        self.stall(seconds)
        self._restart(POWER_ON)
        self.step(0)

    def microseconds(self) -> int:
        """Since this boot, by the board's own crystal."""
        return int((self._nanoseconds - self._boot_nanoseconds) * self.rate) // 1000

    def seconds_at(self, microseconds: int) -> float:
        return self.booted_at + microseconds / 1e6 / self.rate

    def load_release(self, folder: str) -> None:
        """What came over a link is never executed: `source_of` only recognises it."""
        self.release = folder
        if self.source_of and (path := f"{folder}/plan.mpy") in self.files:
            source, self.plugins = self.source_of(self.files.read_bytes(path))
            self.plan = load_plan(source, {})

    def _wait_for_flash(self, seconds: float) -> None:
        """An RP2's interrupts are off meanwhile, so nothing empties a UART's FIFO into its buffer."""
        uarts = self.machine.uarts.values() if self.profile.platform == "rp2" else ()
        for uart in uarts:
            uart.interrupts_off()
        self.stall(seconds)
        for uart in uarts:
            uart.interrupts_on()

    def _mount(self) -> None:
        self.filesystem = Filesystem(self.flash, self.profile.platform, self._wait_for_flash)
        self.files = Files(self.filesystem)

    def _restart(self, cause: int) -> None:
        self.boots += 1
        self._cause_of_reset, self.sleep = 0, None
        self._boot_nanoseconds, self.booted_at = self._nanoseconds, self.seconds
        self.filesystem.abandon()
        self._mount()
        self.console.restart()
        self.machine = Machine(self, cause)
        self._interpreter = Interpreter(self)
        try:
            self._supervisor: Any = self._interpreter.run_main()
        except PowerFailure:
            self.stall(self.flash.seconds_off)
            self._restart(POWER_ON)
        self.at_repl = not self._supervisor  # no REPL is simulated, but the firmware's way back from it is

    def _has_external_input(self) -> bool:
        """The caller then adds readings between steps, by the gateway's clock, so each step must be a pass."""
        gateway = self.gateway
        return not {block for adapter in gateway.polled for block in adapter.produces} >= {*gateway.router.inputs}

    def _pass(self) -> None:
        if self.at_repl:
            self.console.inbound.clear()
            self.machine.timer.run_if_due()
            return
        if self.sleep and not self.sleep.is_over() and not self._has_external_input():
            return
        self.sleep = None
        if self.plugins:
            self._interpreter.lend_plugins()
        self.at_repl = not self._interpreter.context.run(self._supervisor.advance, False)
