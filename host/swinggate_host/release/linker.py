"""Links a plan and the firmware that it imports into the least program that does the same.

Its *users* are the sources that run beside it and are left as they are, such as `main.py` and plug-ins. They can import
what they did, and use each name that they spell out. All other names, and the line numbers, are lost.
"""

import ast
import re
import symtable
from collections.abc import Iterable, Iterator

from swinggate_host.release.classes import merge_classes, share_methods
from swinggate_host.release.joining import join_modules
from swinggate_host.release.program import nodes_in, quoted_attribute
from swinggate_host.release.short_names import put_common_names_first, shorten_names
from swinggate_host.release.single_calls import inline_single_calls
from swinggate_host.release.source import firmware_imports
from swinggate_host.release.unused import remove_unused, strip
from swinggate_host.release.vocabulary import VOCABULARY


def linked(sources: dict[str, str], users: Iterable[str], platform: str) -> dict[str, str]:
    """Sources by module. The firmware joins the first module that a user imports. `platform` is that of `sys`."""
    text = "\n".join(users)
    kept = set(re.findall(r"\w+", text))
    home, *others = dict.fromkeys(module for module in firmware_imports(text) if module in sources and "." in module)
    program = {module: strip(ast.parse(source), platform) for module, source in sources.items()}
    foreign = {name for source in sources.values() for name in _undefined_in(source)}
    program = join_modules(program, home, others, kept, foreign)
    remove_unused(program, kept)
    quoted = {name for node in nodes_in(program) if (name := quoted_attribute(node))}
    merge_classes(program, kept)
    remove_unused(program, kept)
    inline_single_calls(program, home, kept | foreign | VOCABULARY | quoted)
    shorten_names(program, kept | foreign)
    share_methods(program)
    put_common_names_first(program[home])
    results = {module: _source_of(tree) for module, tree in program.items()}
    lost = {name for source in results.values() for name in _undefined_in(source)} - foreign - {"__name__"}
    assert not lost, f"linking left {lost} undefined"
    return results


def _undefined_in(source: str) -> Iterator[str]:
    """The globals that it expects of MicroPython: built-ins, and the words of a PIO program."""
    module = symtable.symtable(f"from __future__ import annotations\n{source}", "module", "exec")
    defined = {each.get_name() for each in module.get_symbols() if each.is_local() or each.is_declared_global()}
    scopes = [module]
    for scope in scopes:
        scopes += scope.get_children()
        yield from {each.get_name() for each in scope.get_symbols() if each.is_global()} - defined


def _source_of(tree: ast.Module) -> str:
    """`ast.unparse` alone would write `a, b = (c, d)`, for which MicroPython allocates a tuple."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple) and len(node.value.elts) > 1:
            node.value = ast.Name(ast.unparse(node.value)[1:-1])
    return ast.unparse(ast.fix_missing_locations(tree))
