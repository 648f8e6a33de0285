"""Counts an asset's readings, or its time, by category, and reports the counts as one reading."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.adapter import Adapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FIRST, HEADER, POINTS, STOP, WIDTH, Block
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.entries import same_name
from swinggate.core.features import WITH_TIME_WEIGHT
from swinggate.core.points import CATEGORY, ENTRY, ENTRY_KEY, MISSING, OTHER, RECORD, REPORT, TOTAL, USED, VALUE
from swinggate.maths.decades import DECADES
from swinggate.maths.integers import SMALL, copy_words, multiply_divide, words
from swinggate.quality import ABSENT, BAD, NO_READING, OVER_RANGE, STOPPED
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.labels import Labels

# The state starts with the settings, in this order:
_POINT = const(0)  # the category's place in a row; 0 for none
_IS_TEXT = const(1)
_SKIPS_ABSENT = const(2)
_CAPACITY = const(3)
_FLUSH_SIZE = const(4)
_INTERVAL_ERA = const(5)
_INTERVAL_TICK = const(6)
_UNIT = const(7)  # ticks in one unit of time; 0 to count readings
# The open window.
_STARTED = const(8)
_END_ERA = const(9)
_END_TICK = const(10)
_ERA = const(11)  # counted up to here
_TICK = const(12)
_SPARE = const(13)  # ticks short of a unit
_READINGS = const(14)
_TOTAL = const(15)
_DUE = const(16)
_CURRENT = const(17)  # the latest reading's slot
_SLOTS_END = const(18)
# A slot is a key and an amount. The first two are special, and their key says whether they have been used.
_MISSING_SLOT = const(19)
_OTHER_SLOT = const(21)
_SLOTS = const(23)  # after them is each label's slot, or 0 until it is seen


@micropython.viper
def _count(state: ptr32, rows: ptr32, at: int, stop: int, only_time: int) -> int:
    """Counts rows until a report is due or a label is new, and returns the row to go on from."""
    point = state[_POINT]
    unit = state[_UNIT]
    timed = state[_INTERVAL_ERA] | state[_INTERVAL_TICK]
    slot = state[_CURRENT]
    while at < stop and state[_DUE] == 0:
        era = rows[at + ARRIVED_ERA]
        tick = rows[at + ARRIVED_TICK]
        is_gap = rows[at + POINTS + 1] & NO_READING
        flags = 0
        if point and only_time == 0:
            flags = rows[at + point + 1]
        passed_over = only_time | (flags & ABSENT & state[_SKIPS_ABSENT])
        if state[_STARTED] == 0:
            if passed_over | is_gap:
                at += rows[WIDTH]
                continue
            state[_STARTED] = 1
            state[_ERA] = era
            state[_TICK] = tick
            ends = 1
        else:
            ends = 0
            if timed and (era > state[_END_ERA] or (era == state[_END_ERA] and tick >= state[_END_TICK])):
                era = state[_END_ERA]
                tick = state[_END_TICK]
                state[_DUE] = 1
                ends = 1
            step = tick - state[_TICK]
            if era != state[_ERA]:
                step = int(elapsed(era, tick, state[_ERA], state[_TICK]))
            if step > 0:
                if WITH_TIME_WEIGHT and unit:
                    if step > TICK_MASK:
                        # Too long to add at once: go part of the way, and come back to this row.
                        step = TICK_MASK
                        era = state[_ERA] + ((state[_TICK] + step) >> TICK_BITS)
                        tick = (state[_TICK] + step) & TICK_MASK
                        state[_DUE] = 0
                        ends = -1
                    step += state[_SPARE]
                    amount = step // unit
                    if amount > SMALL - state[_TOTAL]:
                        state[_DUE] = 1
                        break
                    state[_SPARE] = step - amount * unit
                    state[slot + 1] += amount
                    state[_TOTAL] += amount
                state[_ERA] = era
                state[_TICK] = tick
        if ends > 0:
            tick += state[_INTERVAL_TICK]
            state[_END_ERA] = era + state[_INTERVAL_ERA] + (tick >> TICK_BITS)
            state[_END_TICK] = tick & TICK_MASK
        if state[_DUE] or ends < 0:
            continue

        if passed_over == 0:
            if flags & (BAD | ABSENT) or is_gap or point == 0:
                slot = _MISSING_SLOT
                if flags & OVER_RANGE and state[_IS_TEXT]:
                    slot = _OTHER_SLOT  # a label for which the table had no room
            elif flags & DECADES:
                slot = _OTHER_SLOT  # a key has no room for them
            elif state[_IS_TEXT]:
                key = state[_SLOTS + 2 * state[_CAPACITY] + rows[at + point]]
                if key == 0:
                    break
                slot = key
            elif slot < _SLOTS or state[slot] != rows[at + point]:
                key = rows[at + point]
                end = state[_SLOTS_END]
                slot = _SLOTS
                while slot < end and state[slot] != key:
                    slot += 2
                if slot == _SLOTS + 2 * state[_CAPACITY]:
                    slot = _OTHER_SLOT
                elif slot == end:
                    state[slot] = key
                    state[_SLOTS_END] = end + 2
            if slot < _SLOTS and point and (unit or is_gap == 0):
                state[slot] = 1
            if is_gap == 0:
                if unit == 0:
                    state[slot + 1] += 1
                    state[_TOTAL] += 1
                state[_READINGS] += 1
                if state[_READINGS] == state[_FLUSH_SIZE]:
                    state[_DUE] = 1
        at += rows[WIDTH]
    state[_CURRENT] = slot
    return at


class Inventory(Adapter):
    def __init__(
        self,
        settings: list[int],
        channel: int,
        percentage: bool,
        results: Block,
        routed: list[int],
        categorise: Callable[[ptr32], None] | None,
        labels: Labels | None,
    ) -> None:
        """`results` has the total, then the categories with the keys in `routed`, for other actions to read.

        `categorise` fills in the category of each row, where that is an expression. `labels` are a text category's.
        """
        super().__init__()
        self.state = state = words(_SLOTS + 2 * settings[_CAPACITY] + (len(labels.bounds) if labels else 0))
        for at, word in enumerate(settings):
            state[at] = word
        state[_SLOTS_END] = _SLOTS
        state[_CURRENT] = _MISSING_SLOT
        self.channel = channel
        self.percentage = percentage
        self.results = results
        self.routed = routed
        self.categorise = categorise
        self.labels = labels
        self.now = Block(0, 2).rows

    def process(self, block: Block) -> None:
        rows = block.rows
        if self.categorise:
            self.categorise(rows)
        self._take(rows, rows[FIRST], rows[STOP], 0)

    def tick(self, era: int, tick: int) -> None:
        now = self.now
        now[HEADER + ARRIVED_ERA] = era
        now[HEADER + ARRIVED_TICK] = tick
        self._take(now, HEADER, HEADER + 1, 1)

    def _take(self, rows: ptr32, at: int, stop: int, only_time: int) -> None:
        while at < stop:
            at = _count(self.state, rows, at, stop, only_time)
            if self.state[_DUE]:
                self._report()
            elif at < stop:
                self._add_label(rows[at + self.state[_POINT]])

    def _add_label(self, key: int) -> None:
        state = self.state
        slot, full = self._slot_of(key), _SLOTS + 2 * state[_CAPACITY]
        if slot == full:
            slot = _OTHER_SLOT
        elif slot == state[_SLOTS_END]:
            state[slot] = key
            state[_SLOTS_END] += 2
        state[full + key] = slot

    def _slot_of(self, key: int) -> int:
        """The slot of this key or of a label with the same name, or else the end of the slots."""
        state, labels = self.state, self.labels
        slot = _SLOTS
        while slot < state[_SLOTS_END] and not (same_name(labels, state[slot], key) if labels else state[slot] == key):
            slot += 2
        return slot

    def flush(self) -> None:
        if self.state[_READINGS] or self.state[_TOTAL]:
            self._report()

    def stop(self, era: int, tick: int) -> None:
        self.state[_STARTED] = 0
        self.router.points.add(self.channel, era, tick, 0, BAD | STOPPED)
        self.router.send()

    def preview(self, part: int) -> bool:
        if part == 0 and (self.state[_READINGS] or self.state[_TOTAL]):
            self._add_points()
        return part == 0

    def _report(self) -> None:
        state, rows = self.state, self.results.rows
        self._add_points()
        self.router.send()
        at = self.results.add(state[_ERA], state[_TICK]) + POINTS
        rows[at] = state[_TOTAL]
        rows[at + 1] = 0
        for key in self.routed:
            at += 2
            slot = self._slot_of(key)
            if slot < state[_SLOTS_END]:
                rows[at] = self._amount(slot)
                rows[at + 1] = 0
        for slot in range(_MISSING_SLOT, state[_SLOTS_END], 2):
            state[slot + 1] = 0
        state[_READINGS] = state[_TOTAL] = state[_DUE] = 0
        self.router.publish(self.results)

    def _add_points(self) -> None:
        state, points = self.state, self.router.points
        records = points.records
        report = records[USED]
        points.add(self.channel, state[_ERA], state[_TICK], 0, REPORT)
        points.add(ENTRY, TOTAL, 0, state[_TOTAL], 0)
        for slot in range(_SLOTS, state[_SLOTS_END], 2):
            points.add(ENTRY, CATEGORY, 0, self._amount(slot), 0)
            copy_words(records, records[USED] - RECORD + ENTRY_KEY, state, slot, 1)  # it may not be a small int
        if state[_MISSING_SLOT]:
            points.add(ENTRY, MISSING, 0, self._amount(_MISSING_SLOT), 0)
        if state[_OTHER_SLOT]:
            points.add(ENTRY, OTHER, 0, self._amount(_OTHER_SLOT), 0)
        records[report + VALUE] = (records[USED] - report) // RECORD - 1

    def _amount(self, slot: int) -> int:
        amount, total = self.state[slot + 1], self.state[_TOTAL]
        return multiply_divide(amount, 10000, total >> 1, total) if self.percentage and total else amount
