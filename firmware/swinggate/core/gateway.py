"""A gateway: the router, and the loop pass that feeds it from the hardware."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import LONGEST_SLEEP_MS, TIMERS_MS, Adapter
from swinggate.core.block import END, FILLED, HEADER
from swinggate.core.clock import TICK_MASK, Clock
from swinggate.maths.integers import SMALL
from swinggate.shim import const

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.console import Console
    from swinggate.core.block import Block
    from swinggate.core.labels import Labels
    from swinggate.core.router import Router
    from swinggate.ports import Port

LONG_POLL_US = const(2000)  # past this, what can wait for the next pass does
_PATIENCE_MS = const(1500)  # for a lull that suits every input


class Restart(BaseException):
    """Ends the boot in good order. No adapter's failure handling catches it."""


class Hardware:
    """All that the core knows of the world. A board, the simulator or a hosting program fills it in."""

    machine: Any = None  # the module
    rp2: Any = None  # the module, on those chips
    os: Any = None  # the module, where there is flash to keep files in
    open: Any = None
    console: Port
    stdin: Console | None = None  # the console, where no other program could be reading it
    clock: Clock  # made by the plan, which knows the tick
    sleep_us: Callable[[int], None]  # only for starting and stopping
    load: Callable[[str], Any]  # imports a module of the board's
    wakers: Any  # the `select.poll` in which a board sleeps
    implementation: Any = None  # of `sys`
    unique_id = b""
    reset_cause = 0

    def __init__(self, ticks_us: Callable[[], int], boot: int) -> None:
        """`boot` is a small int above 0 that differs at every start."""
        self.ticks_us = ticks_us
        self.boot = boot

    def watch(self, is_on: bool) -> None:
        """Turns a watchdog off for flash work that may outlast it, and on again."""

    def wake_on(self, stream: Any) -> None:
        """Keeps the board from sleeping while this stream polls as readable."""

    def stop_waking_on(self, stream: Any) -> None:
        """Call it before the stream is closed."""

    def collect_garbage(self) -> None:
        """Now, rather than in the middle of sampling."""

    def free_heap(self) -> int:
        return 0


class Gateway:
    def __init__(
        self,
        hardware: Hardware,
        router: Router,
        polled: list[Adapter],
        blocks: list[Block],
        labels: list[Labels],
        batch_ms: int,
    ) -> None:
        self.hardware = hardware
        self.clock = hardware.clock
        self.router = router
        router.gateway = self
        self.polled = polled
        self.blocks = blocks  # one for each asset, in plan order
        self.labels = labels
        self.batch_ms = batch_ms  # readings wait this long at most, since a block costs little more than a row
        self.routed_ms = 0
        has_timers = any(block.timeout for block in router.inputs) or any(
            type(adapter).tick is not Adapter.tick for adapter in router.adapters if adapter not in polled
        )
        self.longest_sleep_ms = TIMERS_MS if has_timers else LONGEST_SLEEP_MS
        self.longest_pass_us = 0
        self.asked_ms = self.wanted_ms = 0  # for a lull: last, and first
        self.is_impatient = False  # then a stall may delay a sample, or blur its time, as long as none is lost

    def step(self) -> bool:
        """One pass of the main loop. It never blocks. True if a block filled, so more readings may be waiting."""
        clock = self.clock
        router = self.router
        clock.read()
        began = clock.counter
        era, tick = clock.era, clock.tick  # an adapter may read the clock again, after an input has been polled
        for adapter in self.polled:
            if adapter.running:
                try:
                    adapter.poll()
                except Exception as error:
                    router.fail(adapter, error, clock.era, clock.tick)
        filled = False
        for block in router.inputs:
            rows = block.rows
            if rows[FILLED] == rows[END]:
                filled = True
        waited = (clock.ms - self.routed_ms) & TICK_MASK
        # After a long poll, routing waits a pass if it can, so that the two pauses do not add up.
        if waited >= self.batch_ms and (waited >= 2 * self.batch_ms or clock.since_read() < LONG_POLL_US):
            self.routed_ms = clock.ms
            router.route()
            router.tick(era, tick)
            if stdin := self.hardware.stdin:
                stdin.drain()
        elif filled:
            router.route()
        took = (clock.ticks_us() - began) & SMALL
        if took > self.longest_pass_us:
            self.longest_pass_us = took
        return filled

    def may_sleep_ms(self) -> int:
        """How long from now the next pass can wait if no byte comes, rounded up. Ask after a pass."""
        ms = self.longest_sleep_ms
        for adapter in self.polled:
            if adapter.running and (most := adapter.may_sleep_ms()) < ms:
                if most <= 0:
                    return 0
                ms = most
        clock = self.clock
        if ms + ((clock.ms - self.routed_ms) & TICK_MASK) > self.batch_ms:
            for block in self.router.inputs:
                if block.rows[FILLED] != HEADER:  # its batch would end during the sleep, so it ends now
                    self.routed_ms = (clock.ms - 2 * self.batch_ms) & TICK_MASK
                    return 0
        return ms - (clock.spare_ms_us + clock.since_read()) // 1000

    def in_lull(self) -> bool:
        """Whether a flash write that starts now would cost no input a sample. Ask after the inputs' polls."""
        ms = self.clock.ms
        if (ms - self.asked_ms) & TICK_MASK > _PATIENCE_MS:
            self.wanted_ms = ms
        self.asked_ms = ms
        self.is_impatient = (ms - self.wanted_ms) & TICK_MASK > _PATIENCE_MS
        for adapter in self.polled:
            if adapter.running and not adapter.in_lull():
                return False
        return True

    def after_stall(self) -> None:
        """Follows every flash write, in a lull or not. The clock must have been read just before the write."""
        clock = self.clock
        lasted = clock.since_read()
        clock.read()
        self.asked_ms = clock.ms
        if not self.is_impatient:
            self.wanted_ms = clock.ms
        for adapter in self.polled:
            if adapter.running:
                try:
                    adapter.after_stall(lasted)
                except Exception as error:
                    self.router.fail(adapter, error, clock.era, clock.tick)
