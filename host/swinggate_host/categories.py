"""The names of an inventory's categories."""

import re

from swinggate.points import MISSING, OTHER, TOTAL

RESERVED = {TOTAL: "Total", MISSING: "(missing)", OTHER: "(other)"}


def category_name(label: str) -> str:
    """`1.0` is `1`. A label that could be taken for a reserved name gets a backslash."""
    if re.fullmatch(r"-?\d+\.\d*", label):
        return label.rstrip("0").rstrip(".")
    return f"\\{label}" if label.lstrip("\\") in RESERVED.values() else label
