"""The names of an inventory's categories."""

from swinggate import entries
from swinggate.entries import category_name

__all__ = ["RESERVED", "category_name"]

RESERVED = {kind: name.decode() for kind, name in enumerate(entries.RESERVED) if name}
