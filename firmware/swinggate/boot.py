"""From reset to the main loop, and what happens when that ends. Only this and the console import the port's modules."""

from __future__ import annotations

import gc
import os
import select
import sys
from binascii import crc32
from time import sleep_us, ticks_us  # type: ignore[attr-defined]
from typing import TYPE_CHECKING, Any

import machine

from swinggate.console import PacedConsole, UsbConsole
from swinggate.core.features import WITH_SPOOL
from swinggate.core.gateway import Hardware, Restart
from swinggate.maths.integers import SMALL
from swinggate.shim import const, start_up

if TYPE_CHECKING:
    from swinggate.core.gateway import Gateway
    from swinggate.startup.trial import Trial

LAST_BOOT = "/swinggate_last_boot"
WATCHDOG_MS = const(8000)  # an RP2040 allows 8388
FAILURE_PAUSE_S = const(5)
UNATTENDED_S = 60
_START_UP = ("__init__",)  # the build adds the name of each function that is marked `@start_up`
_A_WEEK_MS = const(7 * 86400 * 1000)
_HARD_RESET = const(2)  # as an ESP32 reports `machine.reset()`
_REASON = const(8)  # a register of an RP2's watchdog
_FORCED = const(2)
_IS_RP2350 = "RP2350" in sys.implementation._machine
_RP2_WATCHDOG = 0x400D8000 if _IS_RP2350 else 0x40058000
# An ESP32 ends a sleep only at its scheduler's tick, which comes every 10 ms, so it must ask to wake early.
_OVERSLEEP_MS = 0 if sys.platform == "rp2" else 11
# From MicroPython 1.29, an RP2350 can lose the alarm that ends a sleep (pico-sdk#3078).
_CAN_SLEEP = not _IS_RP2350 or sys.implementation.version < (1, 29)


class BoardHardware(Hardware):
    settled_heap = 0
    supervisor: Supervisor | None = None  # if it keeps a watchdog

    def __init__(self) -> None:
        self.machine = machine
        self.os, self.open = os, open
        self.collect_garbage = gc.collect  # type: ignore[method-assign, assignment]
        self.implementation = sys.implementation
        self.load = __import__  # for modules that only some plans need
        self.unique_id = machine.unique_id()
        self.reset_cause = machine.reset_cause()
        self.sleep_us = sleep_us
        super().__init__(ticks_us, self._new_boot_id())
        self.wakers = select.poll()
        self.wake_on(sys.stdin)
        self.wakers.ipoll(0)  # the first call allocates
        if sys.platform == "rp2":
            self.rp2 = __import__("rp2")
            if machine.mem32[_RP2_WATCHDOG + _REASON] == _FORCED:  # `machine.reset()` works through the watchdog
                self.reset_cause = _HARD_RESET
            self.console = UsbConsole(self)
        else:
            self.console = PacedConsole(self)

    def free_heap(self) -> int:
        """Counting stalls a Pico for 8 ms, so the count from boot stands unless a plug-in could have changed it."""
        return self.settled_heap or gc.mem_free()  # type: ignore[attr-defined]

    def watch(self, is_on: bool) -> None:
        if self.supervisor and not self.supervisor.trial:  # whose watchdog nothing may stop
            machine.WDT(timeout=WATCHDOG_MS) if is_on else _stop_watchdog()

    def wake_on(self, stream: Any) -> None:
        self.wakers.register(stream, select.POLLIN)

    def stop_waking_on(self, stream: Any) -> None:
        self.wakers.unregister(stream)

    def settle(self) -> None:
        gc.collect()
        if "swinggate.plugin" not in sys.modules:
            self.settled_heap = self.free_heap()

    @start_up
    def _new_boot_id(self) -> int:
        """A random step on from the last, so that it differs even if the random source repeats itself."""
        chance = crc32(os.urandom(4) + self.unique_id, ticks_us())
        try:
            with open(LAST_BOOT) as file:
                last = int(file.read())
        except (OSError, ValueError):
            last = chance
        return (last + (chance & 0xFFF)) % SMALL + 1

    @start_up
    def record_boot(self) -> None:
        """It comes before the inputs start, since it stalls an RP2's interrupts."""
        self.watch(False)
        try:
            with open(LAST_BOOT, "w") as file:
                file.write(str(self.boot))
        except OSError as error:
            print("swinggate: cannot record this boot:", repr(error))
        self.watch(True)


class Supervisor:
    gateway: Gateway | None = None
    console: Any = None
    watchdog: Any = None
    trial: Trial | None = None

    def __init__(self, on_trial: bool = False) -> None:
        if on_trial:
            from swinggate.startup.trial import Trial

            self.watchdog = machine.WDT(timeout=WATCHDOG_MS)
            self.trial = Trial(self, machine)

    def advance(self, forever: bool) -> bool:
        """Runs one pass or all of them, having started the gateway if need be. False leaves the board at the REPL."""
        try:
            try:
                self._loop(self.gateway or self._start(), forever)
                return True
            except Restart:
                self._save()
                machine.reset()
            except Exception as error:
                self._save()
                self.release_console()
                sys.print_exception(error)  # type: ignore[attr-defined]
                if self.trial:
                    self.trial.fail(error)
                self.feed()
                sleep_us(FAILURE_PAUSE_S * 1000000)  # time to read it, or to interrupt and deploy again
                machine.reset()
        except KeyboardInterrupt:
            self._yield_to_repl()
        return False

    @start_up
    def _start(self) -> Gateway:
        plan: Any = __import__("plan")
        if plan.WATCHDOG:
            self.watchdog = machine.WDT(timeout=WATCHDOG_MS)
        elif self.trial:
            self.trial.be_lenient()
        _test_kernels()
        gc.collect()
        board = BoardHardware()
        board.supervisor = self if plan.WATCHDOG else None
        self.console = board.console
        gateway: Gateway = plan.build(board)
        plan.build = None
        _unload("plan")
        board.record_boot()
        _forget_start_up()
        board.settle()
        gateway.clock.read()
        gateway.router.start()
        self.gateway = gateway
        return gateway

    def _loop(self, gateway: Gateway, forever: bool) -> None:
        watchdog, wakers = self.watchdog, gateway.hardware.wakers
        while True:
            if self.trial and self.trial.judge(gateway):
                self.trial = None
                _unload("swinggate.startup.trial")
            if not gateway.step() and _CAN_SLEEP:
                ms = gateway.may_sleep_ms() - _OVERSLEEP_MS
                if ms > 1:
                    wakers.ipoll(ms)
                else:
                    machine.idle()  # an RP2 waits for an interrupt, or for 1 ms at most. An ESP32 only yields
            if watchdog:
                watchdog.feed()
            if not forever:
                return

    def feed(self) -> None:
        if self.watchdog:
            self.watchdog.feed()

    def release_console(self) -> None:
        if self.console:
            self.console.release()

    def stop_watchdog(self) -> None:
        if self.watchdog:
            _stop_watchdog()

    def _save(self) -> None:
        """Puts all that the gateway holds in its spools. Whatever has gone wrong, the boot must still end."""
        try:
            if WITH_SPOOL and (gateway := self.gateway):
                self.console.listen()  # an editor sends Ctrl-C again and again
                gateway.clock.read()
                gateway.router.flush()
                for output in gateway.router.outputs:
                    if spool := getattr(output, "spool", None):
                        spool.save_all()
        except Exception as error:
            sys.print_exception(error)  # type: ignore[attr-defined]

    def _yield_to_repl(self) -> None:
        """A timer stands in for the watchdog. The soft reset with which mpremote and editors begin cancels it."""
        self._save()
        timer = machine.Timer(-1 if sys.platform == "rp2" else 0)
        timer.init(mode=timer.ONE_SHOT, period=UNATTENDED_S * 1000, callback=lambda _: machine.reset())
        __import__("__main__").stay = lambda: timer.deinit()  # type: ignore[attr-defined]
        self.stop_watchdog()
        self.release_console()
        if gateway := self.gateway:
            for adapter in gateway.polled:  # DMA must not go on writing to the heap
                gateway.router.stop_adapter(adapter, gateway.clock.era, gateway.clock.tick)
        print("swinggate: interrupted. The gateway restarts in", UNATTENDED_S, "s unless you call stay().")


def _stop_watchdog() -> None:
    if sys.platform == "rp2":
        machine.mem32[_RP2_WATCHDOG + 0x3000] = 1 << 30  # clears ENABLE in its CTRL
    else:
        machine.WDT(timeout=_A_WEEK_MS)


@start_up
def _test_kernels() -> None:
    from swinggate.startup.selftest import check

    check()
    _unload("swinggate.startup.selftest")


def _unload(name: str) -> None:
    package, _, module = name.rpartition(".")
    if package:
        setattr(sys.modules[package], module, None)
    sys.modules[name] = sys  # a deleted key still holds its value, as far as the garbage collector can see
    del sys.modules[name]


@start_up
def _forget_start_up() -> None:
    """All that will ever exist has been made, so the code that made it is only taking up heap."""
    if "swinggate.plugin" in sys.modules:  # a plug-in might use anything
        return
    owners: list[Any] = [module for name, module in sys.modules.items() if name.startswith("swinggate.")]
    for owner in owners:
        for name, value in list(owner.__dict__.items()):
            is_class = isinstance(value, type) and not issubclass(value, BaseException)
            if is_class:
                owners.append(value)
            if is_class or name in _START_UP:  # a class lives on in its instances, if it has any
                setattr(owner, name, None)
    owners.clear()  # or a stale pointer to it would keep them all


def run(on_trial: bool = False) -> None:
    Supervisor(on_trial).advance(True)
