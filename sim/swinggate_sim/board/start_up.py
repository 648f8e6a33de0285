"""Refuses the code that a board drops once its gateway is built.

Simulated boards share one copy of the firmware, so nothing can be deleted. Instead each runs in a context of its own,
and what `start_up` has marked looks there.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from swinggate.shim import is_start_up_dropped, start_up

# The first is on no board, and a board loads the second only later.
SPARED = (start_up.__module__, "swinggate.outputs.receiver")


def drop_start_up(modules: Mapping[str, ModuleType]) -> None:
    for name, module in modules.items():
        if name.startswith("swinggate.") and name not in SPARED:
            for value in vars(module).values():
                if isinstance(value, type) and value.__module__ == name and not issubclass(value, BaseException):
                    _mark_constructor(value)
    is_start_up_dropped.set(True)


def _mark_constructor(owner: Any) -> None:
    def inherited(self: Any, *arguments: object, **keywords: object) -> None:
        super(owner, self).__init__(*arguments, **keywords)

    inherited.__qualname__ = f"{owner.__name__}.__init__"
    constructor = vars(owner).get("__init__", inherited)
    if not hasattr(constructor, "__wrapped__"):
        owner.__init__ = start_up(constructor)
