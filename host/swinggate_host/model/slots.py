"""Lets the host name what a board knows only by position."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from swinggate_host.model.code import Words

Value = TypeVar("Value")


def in_slots(values: Mapping[int, Value], count: int, first: int = 0) -> list[Value]:
    """The keys are the firmware's own constants for `count` slots. Each from `first` on must be given."""
    if values.keys() != set(range(first, count)):
        raise ValueError(f"the slots {sorted(values)} are given, but the firmware has {first} to {count - 1}")
    return [values[slot] for slot in range(first, count)]


def from_slot(first: int, values: Iterable[Value]) -> dict[int, Value]:
    """For `in_slots`: one setting that takes several."""
    return dict(enumerate(values, first))


def zeroed(count: int) -> dict[int, int]:
    """For `in_slots`, where the firmware keeps its own state beside the settings."""
    return dict.fromkeys(range(count), 0)


def with_entries(settings: Mapping[int, int], count: int, end: int, entries: Iterable[Sequence[int]]) -> Words:
    """A kernel's state: `count` slots, 0 where no setting is given, and then the entries. Slot `end` has its length."""
    listed = [word for entry in entries for word in entry]
    return Words([*in_slots(zeroed(count) | dict(settings) | {end: count + len(listed)}, count), *listed])
