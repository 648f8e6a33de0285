"""Lets the host name what a board knows only by position."""

from collections.abc import Mapping
from typing import TypeVar

Value = TypeVar("Value")


def in_slots(values: Mapping[int, Value], count: int) -> list[Value]:
    """The keys are the firmware's own constants for `count` slots. Each must be given."""
    if values.keys() != set(range(count)):
        raise ValueError(f"the slots {sorted(values)} are given, but the firmware has {count}")
    return [values[slot] for slot in range(count)]
