"""Tells the boot code which functions are marked `@start_up`, so that it can drop them. A board never sees the mark."""

import ast
import re
from functools import cache

BOOT = "swinggate.boot"
LIST = "\n_START_UP = ("
MARK = "start_up"


def with_start_up_listed(sources: dict[str, str]) -> dict[str, str]:
    """Sources by module, each with its line numbers. Boot drops by name, so a name that is ever unmarked is spared."""
    listed = {module: re.sub(rf"^ *@{MARK}\b.*", "", source, flags=re.MULTILINE) for module, source in sources.items()}
    if BOOT in listed:
        functions = [each for source in sources.values() for each in _functions(source)]
        names = {name for name, _ in functions} - {name for name, is_marked in functions if not is_marked}
        items = "".join(f"{name!r}, " for name in sorted(names))
        listed[BOOT] = listed[BOOT].replace(LIST, LIST + items)
    return listed


@cache
def _functions(source: str) -> list[tuple[str, bool]]:
    nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    return [(node.name, MARK in map(ast.unparse, node.decorator_list)) for node in nodes]
