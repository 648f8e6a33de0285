"""The names of an inventory's categories."""

from swinggate.core import entries
from swinggate.core.entries import category_name

__all__ = ["RESERVED", "category_name"]

RESERVED = {kind: name.decode() for kind, name in enumerate(entries.RESERVED) if name}
