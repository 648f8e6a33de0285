"""Counts an asset's readings, or its time, by category, and reports the counts as one reading."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import UNFINISHED, KernelAdapter
from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, FIRST, HEADER, POINTS, STOP, WIDTH, Block
from swinggate.core.clock import TICK_BITS, TICK_MASK, elapsed
from swinggate.core.entries import same_name
from swinggate.core.features import WITH_NUMBER_CATEGORIES, WITH_TIME_WEIGHT
from swinggate.core.points import CATEGORY, ENTRY, ENTRY_KEY, MISSING, OTHER, RECORD, REPORT, TOTAL, USED, VALUE
from swinggate.maths.decades import DECADES
from swinggate.maths.integers import SMALL, copy_words, multiply_divide, words
from swinggate.maths.signs import below
from swinggate.quality import ABSENT, BAD, NO_READING, OVER_RANGE, STOPPED
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr32, view

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.labels import Labels

# The state starts with the settings.
POINT = const(0)  # the category's place in a row; 0 for none
IS_TEXT = const(1)
SKIPS_ABSENT = const(2)  # ABSENT if it does, or 0
CAPACITY = const(3)
FLUSH_SIZE = const(4)
INTERVAL_ERA = const(5)
INTERVAL_TICK = const(6)
UNIT = const(7)  # ticks in one unit of time; 0 to count readings
SETTINGS_END = const(8)
# The open window.
_STARTED = const(8)
_END_ERA = const(9)
_END_TICK = const(10)
_ERA = const(11)  # counted up to here
_TICK = const(12)
_SPARE = const(13)  # ticks short of a unit
_READINGS = const(14)
_TOTAL = const(15)
_DUE = const(16)  # a report must go before any more is counted
_CURRENT = const(17)  # the latest reading's slot
_SLOTS_END = const(18)
_DONE = const(19)  # words of the rows
# A slot is a key and an amount. The first two are special, and their key says whether they have been used.
_KEY = const(0)
_AMOUNT = const(1)
_SLOT = const(2)
_MISSING_SLOT = const(20)
_OTHER_SLOT = const(22)
_SLOTS = const(24)  # after them is each label's slot, or 0 until it is seen


@micropython.viper
def _count(state: ptr32, rows: ptr32, out: ptr32) -> int:
    """Counts rows until a report is due or a label is new. A row with no points only tells the time."""
    only_time = below(rows[WIDTH], POINTS + 1)
    while state[_DUE] == 0:
        if rows[FIRST] + state[_DONE] == rows[STOP]:
            state[_DONE] = 0
            return 0
        row = view(rows, rows[FIRST] + state[_DONE])
        is_gap = row[POINTS + 1] & NO_READING
        flags = row[state[POINT] + 1] if state[POINT] and only_time == 0 else 0
        passed_over = only_time | (flags & state[SKIPS_ABSENT])
        if state[_STARTED]:
            if not _catch_up(state, row[ARRIVED_ERA], row[ARRIVED_TICK]):
                continue
        elif passed_over | is_gap:
            passed_over = 1
        else:
            _start(state, row[ARRIVED_ERA], row[ARRIVED_TICK])
        if passed_over == 0:
            slot = _slot_for(state, row, flags, is_gap)
            if slot == 0:
                break
            _enter_slot(state, slot, is_gap)
        state[_DONE] += rows[WIDTH]
    return UNFINISHED


@inline
def _start(state: ptr32, era: int, tick: int) -> None:
    state[_STARTED] = 1
    state[_ERA] = era
    state[_TICK] = tick
    _open_window(state, era, tick)


@inline
def _open_window(state: ptr32, era: int, tick: int) -> None:
    end = tick + state[INTERVAL_TICK]
    state[_END_ERA] = era + state[INTERVAL_ERA] + (end >> TICK_BITS)
    state[_END_TICK] = end & TICK_MASK


@inline
def _catch_up(state: ptr32, era: int, tick: int) -> int:
    """Counts up to this time. Returns 0 if it stopped short, as it does at the window's end."""
    ends = 0
    if state[INTERVAL_ERA] | state[INTERVAL_TICK] and _is_past_window(state, era, tick):
        era = state[_END_ERA]
        tick = state[_END_TICK]
        ends = 1
    if not _count_time(state, era, tick):
        return 0
    if ends:
        state[_DUE] = 1
        _open_window(state, era, tick)
        return 0
    return 1


@inline
def _is_past_window(state: ptr32, era: int, tick: int) -> int:
    return below(state[_END_ERA], era) or (era == state[_END_ERA] and tick - state[_END_TICK] >= 0)


@inline
def _count_time(state: ptr32, era: int, tick: int) -> int:
    """Returns whether it reached this time."""
    step = tick - state[_TICK]
    if era != state[_ERA]:
        step = int(elapsed(era, tick, state[_ERA], state[_TICK]))
    if not below(0, step):
        return 1
    if WITH_TIME_WEIGHT and state[UNIT]:
        return _add_time(state, step)
    state[_ERA] = era
    state[_TICK] = tick
    return 1


@inline
def _add_time(state: ptr32, step: int) -> int:
    """Adds ticks to the current slot, less than an era's at once. Returns whether that was all of them."""
    part = TICK_MASK if below(TICK_MASK, step) else step
    ticks = part + state[_SPARE]
    amount = ticks // state[UNIT]
    if below(SMALL - state[_TOTAL], amount):
        state[_DUE] = 1
        return 0
    state[_SPARE] = ticks - amount * state[UNIT]
    _add_amount(state, amount)
    tick = state[_TICK] + part
    state[_ERA] += tick >> TICK_BITS
    state[_TICK] = tick & TICK_MASK
    return 1 if part == step else 0


@inline
def _add_amount(state: ptr32, amount: int) -> None:
    slot: fast_ptr32 = view(state, state[_CURRENT])
    slot[_AMOUNT] += amount
    state[_TOTAL] += amount


@inline
def _slot_for(state: ptr32, row: ptr32, flags: int, is_gap: int) -> int:
    """The slot of a row's category, or 0 for a label that has none yet."""
    if flags & (BAD | ABSENT) or is_gap or state[POINT] == 0:
        # Text is over its range when the table had no room for the label.
        return _OTHER_SLOT if flags & OVER_RANGE and state[IS_TEXT] else _MISSING_SLOT
    key = row[state[POINT]]
    if not WITH_NUMBER_CATEGORIES or state[IS_TEXT]:
        return state[_past_slots(state) + key]
    if flags & DECADES:
        return _OTHER_SLOT  # a key has no room for them
    if _is_special(state[_CURRENT]) or state[state[_CURRENT] + _KEY] != key:
        return _find_or_add(state, key)
    return state[_CURRENT]


@inline
def _find_or_add(state: ptr32, key: int) -> int:
    slot = _SLOTS
    while slot != state[_SLOTS_END] and state[slot + _KEY] != key:
        slot += _SLOT
    if slot == _past_slots(state):
        slot = _OTHER_SLOT
    elif slot == state[_SLOTS_END]:
        state[slot + _KEY] = key
        state[_SLOTS_END] = slot + _SLOT
    return slot


@inline
def _past_slots(state: ptr32) -> int:
    return _SLOTS + _SLOT * state[CAPACITY]


@inline
def _is_special(slot: int) -> int:
    return below(slot, _SLOTS)


@inline
def _enter_slot(state: ptr32, slot: int, is_gap: int) -> None:
    """The time that follows goes to this slot, and so does the reading. A gap is no reading."""
    state[_CURRENT] = slot
    if _is_special(slot) and state[POINT] and (state[UNIT] or is_gap == 0):
        state[slot + _KEY] = 1
    if is_gap == 0:
        if state[UNIT] == 0:
            _add_amount(state, 1)
        state[_READINGS] += 1
        if state[_READINGS] == state[FLUSH_SIZE]:
            state[_DUE] = 1


class Inventory(KernelAdapter):
    def __init__(
        self,
        settings: list[int],
        channel: int,
        percentage: bool,
        results: Block,
        routed: list[int],
        labels: Labels | None,
    ) -> None:
        """`results` has the total, then the categories with the keys in `routed`, for other actions to read.

        `labels` are a text category's.
        """
        state = words(_SLOTS + _SLOT * settings[CAPACITY] + (len(labels.bounds) if labels else 0))
        super().__init__(_count, state)
        for at, word in enumerate(settings):
            state[at] = word
        state[_SLOTS_END] = _SLOTS
        state[_CURRENT] = _MISSING_SLOT
        self.channel = channel
        self.percentage = percentage
        self.results = results
        self.routed = routed
        self.labels = labels
        self.now = Block(0, 2)  # the second row is only so that the kernel's look at a first point stays inside
        self.now.rows[STOP] += POINTS

    def tick(self, era: int, tick: int) -> None:
        rows = self.now.rows
        rows[HEADER + ARRIVED_ERA] = era
        rows[HEADER + ARRIVED_TICK] = tick
        super().process(self.now)

    def attend(self, block: Block) -> None:
        state, rows = self.state, block.rows
        if state[_DUE]:
            self._report()
        else:
            self._add_label(rows[rows[FIRST] + state[_DONE] + state[POINT]])

    def _add_label(self, key: int) -> None:
        state = self.state
        slot, full = self._slot_of(key), _SLOTS + _SLOT * state[CAPACITY]
        if slot == full:
            slot = _OTHER_SLOT
        elif slot == state[_SLOTS_END]:
            state[slot] = key
            state[_SLOTS_END] += _SLOT
        state[full + key] = slot

    def _slot_of(self, key: int) -> int:
        """The slot of this key or of a label with the same name, or else the end of the slots."""
        state, labels = self.state, self.labels
        slot = _SLOTS
        while slot < state[_SLOTS_END] and not (same_name(labels, state[slot], key) if labels else state[slot] == key):
            slot += _SLOT
        return slot

    def flush(self) -> None:
        if self.state[_READINGS] or self.state[_TOTAL]:
            self._report()

    def stop(self, era: int, tick: int) -> None:
        self.state[_STARTED] = self.state[_DONE] = 0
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
        for slot in range(_MISSING_SLOT, state[_SLOTS_END], _SLOT):
            state[slot + _AMOUNT] = 0
        state[_READINGS] = state[_TOTAL] = state[_DUE] = 0
        self.results.deliver()

    def _add_points(self) -> None:
        state, points = self.state, self.router.points
        records = points.records
        report = records[USED]
        points.add(self.channel, state[_ERA], state[_TICK], 0, REPORT)
        points.add(ENTRY, TOTAL, 0, state[_TOTAL], 0)
        for slot in range(_SLOTS, state[_SLOTS_END], _SLOT):
            points.add(ENTRY, CATEGORY, 0, self._amount(slot), 0)
            copy_words(records, records[USED] - RECORD + ENTRY_KEY, state, slot, 1)  # it may not be a small int
        if state[_MISSING_SLOT]:
            points.add(ENTRY, MISSING, 0, self._amount(_MISSING_SLOT), 0)
        if state[_OTHER_SLOT]:
            points.add(ENTRY, OTHER, 0, self._amount(_OTHER_SLOT), 0)
        records[report + VALUE] = (records[USED] - report) // RECORD - 1

    def _amount(self, slot: int) -> int:
        amount, total = self.state[slot + _AMOUNT], self.state[_TOTAL]
        return multiply_divide(amount, 10000, total >> 1, total) if self.percentage and total else amount


class ExpressionInventory(Inventory):
    def __init__(self, categorise: Callable[[ptr32], None], *arguments: Any) -> None:
        """`categorise` fills in the category of each row."""
        super().__init__(*arguments)
        self.categorise = categorise

    def process(self, block: Block) -> None:
        self.categorise(block.rows)
        super().process(block)
