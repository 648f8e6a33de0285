"""What inputs, filters, actions and outputs share. Each overrides only the methods that it needs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.maths.integers import words, wrapping_add
from swinggate.shim import const, ptr32

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.block import Block
    from swinggate.core.points import Points
    from swinggate.core.router import Router

LONGEST_NOTE = const(60)  # bytes of a note or an error that reach the host
STALL_MS = const(60)  # the usual flash write: an erase of 45 ms, and 16 pages
BRIEF_STALL_US = const(10_000)  # no longer than a slow pass, so times are as good as usual
LONGEST_SLEEP_MS = const(1000)
TIMERS_MS = const(100)  # the longest, while there are timers whose deadlines nobody states
UNFINISHED = const(-1)  # a kernel's result


class Adapter:
    """The router calls every method here. If one raises, it counts that, stops the adapter and soon starts it again."""

    router: Router
    produces: tuple[Block, ...] = ()  # these get a gap when the adapter stops
    rewrites: tuple[tuple[Block, int], ...] = ()  # a filter's points: bad while it is stopped
    note: bytes | bytearray = b""  # shown by `status`, up to `note_length`: the last rejected line, say
    note_length = 0
    error = b""
    reached = 0  # one that takes rows singly notes each here, so that a failure spares those before and long after
    tried_era = tried_tick = 0  # when it last failed

    def __init__(self, counters: int = 0) -> None:
        self.running = False
        self.retrying = False
        self.errors = 0
        self.processed = 0  # readings
        self.skipped = 0  # readings that came while it was stopped
        self.counter_count = counters  # exactly as many as the plan names
        self.counters = words(counters)  # they wrap at SMALL; a kernel's state that starts with them will do too

    def count(self, counter: int, amount: int = 1) -> None:
        if amount:
            self.counters[counter] = wrapping_add(self.counters[counter], amount)

    def start(self) -> None:
        """Called at boot, and again after a stop or a failure."""

    def stop(self, era: int, tick: int) -> None:
        """Called after `flush`, when stopped by command or by failure."""

    def flush(self) -> None:
        """Emits all that is held back. Work goes on afterwards."""

    def tick(self, era: int, tick: int) -> None:
        """Tells the time. It may do only what a reading that arrived now would cause anyway."""

    def poll(self) -> None:
        """An input adds rows to its blocks, while they have room; an output writes. Neither may block."""

    def may_sleep_ms(self) -> int:
        """How long after the clock's last reading an input or output next needs a poll. Asked after a pass.

        A byte on the console ends a sleep, as does a stream given to `Hardware.wake_on`. 0 keeps the loop turning.
        """
        return 0

    def in_lull(self) -> bool:
        """Whether an input would lose nothing if a flash write stalled the board now, for STALL_MS. Asked often."""
        return True

    def after_stall(self, microseconds: int) -> None:
        """Tells an input how long a flash write took, with an RP2's interrupts off. What it lost must become a gap."""

    def process(self, block: Block) -> None:
        """A filter or action takes readings. An action adds its own to a block, and has that `deliver` them."""

    def write(self, points: Points) -> None:
        """An output queues points. It gets them while stopped too, since that only pauses `poll`."""

    def preview(self, part: int) -> bool:
        """Puts in `router.points` one part of what `flush` would send, changing nothing. False past the last part."""
        return False

    def hurry(self) -> None:
        """An output sends what it has been given as soon as it can, however it would have batched it."""

    def fullness(self) -> int:
        """The percentage of an output's room that is taken by what it has yet to deliver."""
        return 0


class KernelAdapter(Adapter):
    """A filter or action whose usual work is one kernel, which a block's pass calls with no bytecode between.

    The kernel takes the state, the block's rows and the router's records. It returns 0, or more if it has added points,
    or UNFINISHED if it needs `attend`. Called again, it goes on from there, or says the same if nothing has changed.
    A filter's always returns 0, and drops no row.
    """

    def __init__(self, kernel: Callable[[ptr32, ptr32, ptr32], int], state: ptr32, counters: int = 0) -> None:
        """The state starts with the counters."""
        super().__init__(counters)
        self.kernel = kernel
        self.counters = self.state = state

    def process(self, block: Block) -> None:
        while (result := self.kernel(self.state, block.rows, self.router.points.records)) == UNFINISHED:
            self.attend(block)
        if result:
            self.router.send()

    def attend(self, block: Block) -> None:
        """By default, the records were full."""
        self.router.send()
