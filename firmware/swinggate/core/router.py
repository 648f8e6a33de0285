"""Delivers blocks from inputs through filters to actions, and points to outputs, and keeps adapters running."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate import call_room
from swinggate.core.adapter import LONGEST_NOTE
from swinggate.core.block import (
    ARRIVED_ERA,
    ARRIVED_TICK,
    CURSOR,
    FILLED,
    FIRST,
    HEADER,
    HEARD_ERA,
    HEARD_FLAGS,
    HEARD_TICK,
    POINTS,
    STOP,
    WIDTH,
)
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.features import WITH_JOINS
from swinggate.core.points import RECORDS, USED
from swinggate.maths.integers import SMALL, wrapping_add
from swinggate.quality import BAD, NO_READING, SILENT, STOPPED
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.adapter import Adapter
    from swinggate.core.block import Block
    from swinggate.core.gateway import Gateway
    from swinggate.core.points import Points

# How the inputs' rows are put in order. The plan picks the cheapest that no adapter can tell from the last.
BY_BLOCK = const(0)
BY_ARRIVAL = const(1)  # some adapter reads several inputs
BY_ROW = const(2)  # some adapter reads an action's results beside other readings


@micropython.viper
def _arrived_before(rows: ptr32, at: int, era: int, tick: int) -> int:
    """The end of the rows from `at` on that arrived before this time."""
    while at < rows[FILLED]:
        if rows[at + ARRIVED_ERA] > era or (rows[at + ARRIVED_ERA] == era and rows[at + ARRIVED_TICK] >= tick):
            break
        at += rows[WIDTH]
    return at


@micropython.viper
def _take(rows: ptr32, stop: int) -> int:
    """Makes the waiting rows before `stop`, or all of them if it is 0, the ones to work on. Returns how many."""
    first = rows[CURSOR]
    if stop == 0:
        stop = rows[FILLED]
    if stop == first:
        return 0
    rows[FIRST] = first
    rows[STOP] = stop
    rows[CURSOR] = stop
    if stop == rows[FILLED]:
        rows[CURSOR] = HEADER
        rows[FILLED] = HEADER
    last = stop - rows[WIDTH]
    rows[HEARD_ERA] = rows[last + ARRIVED_ERA]
    rows[HEARD_TICK] = rows[last + ARRIVED_TICK]
    rows[HEARD_FLAGS] = rows[last + POINTS + 1]
    return (stop - first) // rows[WIDTH]


class Router:
    """`adapters` are in the order that data flows: inputs, filters, actions (producers first), outputs."""

    gateway: Gateway

    def __init__(
        self,
        adapters: list[Adapter],
        outputs: list[Adapter],
        inputs: list[Block],
        points: Points,
        order: int,
        retry: int,
    ) -> None:
        self.adapters = adapters
        self.outputs = outputs
        self.inputs = inputs
        self.points = points
        self.order = order
        self.retry = retry  # ticks between attempts to restart
        self.era = self.now = 0
        for adapter in adapters:
            adapter.router = self

    def start(self, era: int = 0, tick: int = 0) -> None:
        """Silence and failures are timed from then."""
        for block in self.inputs:
            block.rows[HEARD_ERA], block.rows[HEARD_TICK] = era, tick
        for adapter in self.adapters:
            adapter.tried_era, adapter.tried_tick = era, tick
            self.start_adapter(adapter)
        call_room.clear()

    def route(self) -> None:
        """Delivers all that the inputs' blocks hold, and empties them."""
        if WITH_JOINS and self.order:
            while self._route_earliest():
                pass
        for block in self.inputs:
            self.publish(block)

    def _route_earliest(self) -> bool:
        """Delivers the earliest waiting row, and those after it that come before any other input's."""
        first = None
        era = tick = 0
        for block in self.inputs:
            rows, at = block.rows, block.rows[CURSOR]
            if at < rows[FILLED] and (first is None or _arrived_before(rows, at, era, tick) > at):
                first, era, tick = block, rows[at + ARRIVED_ERA], rows[at + ARRIVED_TICK]
        if first is None:
            return False
        if self.order == BY_ROW:
            self._tick_adapters(era, tick)
            stop = first.rows[CURSOR] + first.rows[WIDTH]
        else:
            stop = first.rows[FILLED]
            wins_ties = 0
            for block in self.inputs:
                rows, at = block.rows, block.rows[CURSOR]
                if block is first:
                    wins_ties = 1
                elif at < rows[FILLED]:
                    era, tick = rows[at + ARRIVED_ERA], rows[at + ARRIVED_TICK] + wins_ties
                    stop = min(stop, _arrived_before(first.rows, first.rows[CURSOR], era, tick))
        self.publish(first, stop)
        return True

    def publish(self, block: Block, stop: int = 0) -> None:
        """Delivers a block's waiting rows. An action calls this once it has added its results to its own block."""
        rows = block.rows
        count = _take(rows, stop)
        if not count:
            return
        stop = rows[STOP]
        for adapter in block.readers:
            if rows[STOP] != stop:  # a filter dropped some
                stop = rows[STOP]
                count = (stop - rows[FIRST]) // rows[WIDTH]
                if not count:
                    return
            if not adapter.running:
                self._recover(adapter, block, None)
                continue
            try:
                adapter.process(block)
                adapter.processed = (adapter.processed - SMALL - 1 + count) & SMALL  # `wrapping_add`, less the call
            except Exception as error:
                self._recover(adapter, block, error)

    def _recover(self, adapter: Adapter, block: Block, failure: Exception | None) -> None:
        """Takes a stopped or failed adapter through the rows: it skips each, until it is time to start it again."""
        rows = block.rows
        first = rows[FIRST]
        if failure is not None:
            self._fail_within(adapter, block, failure)
        while count := (rows[STOP] - rows[FIRST]) // rows[WIDTH]:
            if not self._retry(adapter, rows[rows[FIRST] + ARRIVED_ERA], rows[rows[FIRST] + ARRIVED_TICK]):
                _skip(adapter, block)
                continue
            try:
                adapter.process(block)
                adapter.processed = wrapping_add(adapter.processed, count)
                break
            except Exception as error:
                self._fail_within(adapter, block, error)
        rows[FIRST] = first

    def _fail_within(self, adapter: Adapter, block: Block, error: Exception) -> None:
        rows, reached = block.rows, adapter.reached
        adapter.reached = 0
        if reached:
            adapter.processed = wrapping_add(adapter.processed, (reached - rows[FIRST]) // rows[WIDTH])
            rows[FIRST] = reached
        self.fail(adapter, error, rows[rows[FIRST] + ARRIVED_ERA], rows[rows[FIRST] + ARRIVED_TICK])
        while not reached and rows[FIRST] < rows[STOP]:
            _skip(adapter, block)  # it may have seen any of these

    def _retry(self, adapter: Adapter, era: int, tick: int) -> bool:
        """Starts a failed adapter if it has waited long enough, and says whether it runs."""
        if adapter.retrying and elapsed(era, tick, adapter.tried_era, adapter.tried_tick) >= self.retry:
            adapter.tried_era, adapter.tried_tick = era, tick
            self.start_adapter(adapter)
        return adapter.running

    def send(self) -> None:
        """Gives every output the waiting points."""
        points = self.points
        if points.records[USED] > RECORDS:
            for output in self.outputs:
                try:
                    output.write(points)
                except Exception as error:
                    output.skipped = wrapping_add(output.skipped, 1)
                    _blame(output, error)
            points.records[USED] = RECORDS

    def tick(self, era: int, tick: int) -> None:
        """Tells the time. Call `route` first, or waiting readings would count as silence."""
        for block in self.inputs:
            rows, timeout = block.rows, block.timeout
            if timeout and elapsed(era, tick, rows[HEARD_ERA], rows[HEARD_TICK]) > timeout and not block.is_silent():
                due = rows[HEARD_TICK] + timeout
                block.add_gap(rows[HEARD_ERA] + (due >> TICK_BITS), due & TICK_MASK, SILENT)
                self.route()
        self._tick_adapters(era, tick)

    def _tick_adapters(self, era: int, tick: int) -> None:
        self.era, self.now = era, tick
        for adapter in self.adapters:
            if adapter.running:
                try:
                    adapter.tick(era, tick)
                except Exception as error:
                    self.fail(adapter, error, era, tick)
            else:
                self._retry(adapter, era, tick)

    def flush(self) -> None:
        """Makes every adapter emit what it holds back."""
        self.route()
        for adapter in self.adapters:
            self.flush_adapter(adapter)

    def flush_adapter(self, adapter: Adapter) -> None:
        if adapter.running:
            try:
                adapter.flush()
            except Exception as error:
                self.fail(adapter, error, self.era, self.now)

    def start_adapter(self, adapter: Adapter) -> None:
        if not adapter.running:
            try:
                adapter.start()
                adapter.running = True
            except Exception as error:
                _blame(adapter, error)
            adapter.retrying = not adapter.running

    def stop_adapter(self, adapter: Adapter, era: int, tick: int) -> None:
        """Flushes and stops it, and leaves a gap in all that it produces."""
        adapter.retrying = False
        if not adapter.running:
            return
        adapter.running = False
        try:
            adapter.flush()
        except Exception as error:
            _blame(adapter, error)
        try:
            adapter.stop(era, tick)
        except Exception as error:
            _blame(adapter, error)
        for block in adapter.produces:
            if block in self.inputs:
                self.route()
                block.add_gap(era, tick, STOPPED)
                self.route()
            else:
                self.publish(block)
                block.add_gap(era, tick, STOPPED)
                self.publish(block)

    def fail(self, adapter: Adapter, error: Exception, era: int, tick: int) -> None:
        _blame(adapter, error)
        self.send()
        self.stop_adapter(adapter, era, tick)
        adapter.retrying = True
        adapter.tried_era, adapter.tried_tick = era, tick


def _blame(adapter: Adapter, error: Exception) -> None:
    adapter.errors = wrapping_add(adapter.errors, 1)
    adapter.error = repr(error).encode()[:LONGEST_NOTE]


def _skip(adapter: Adapter, block: Block) -> None:
    """Passes over the first row. A value that missed its filter would pass for a true one, so it is made bad."""
    rows = block.rows
    at = rows[FIRST]
    rows[FIRST] = at + rows[WIDTH]
    adapter.skipped = wrapping_add(adapter.skipped, 1)
    if not rows[at + POINTS + 1] & NO_READING:
        for target, point in adapter.rewrites:
            if target is block:
                rows[at + point + 1] = BAD
