"""Joins the firmware's modules into one. Each would cost a board four long names, and a table of its imports."""

import ast
import builtins
from collections.abc import Container, Iterator
from graphlib import TopologicalSorter
from itertools import count

from swinggate_host.release.short_names import MOST_ARGUMENTS, is_assigned, numbered, rename, shorten_names
from swinggate_host.release.source import is_kernel

LINKED = "swinggate.linked"
# A look-up that misses the globals walks most of their table, so the loop's built-in functions are put in it.
HOT_BUILTINS = ("abs", "len", "max", "min")
Origin = tuple[str, str]  # a module, and a name that it defines; "" for the module itself


def linked(sources: dict[str, str], apart: set[str]) -> dict[str, str]:
    """Sources by module. All but those `apart` become LINKED, and line numbers are lost.

    A module that is imported inside a function stays apart too, since it is loaded late in order to be unloaded.
    """
    trees = {module: ast.parse(source) for module, source in sources.items()}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    late = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.col_offset}
    quoted = {node.value for node in nodes if isinstance(node, ast.Constant)}
    joined = _Joined({module: trees.pop(module) for module in sorted(trees.keys() - apart - late)}, quoted)
    whole = ast.parse("\n".join(f"{name} = {name}" for name in HOT_BUILTINS))
    whole.body += joined.statements()
    shorten_names(whole, list(trees.values()))
    trees[LINKED] = whole
    for tree in trees.values():
        joined.redirect(tree)
    return {module: _source_of(tree) for module, tree in trees.items()}


class _Joined:
    """Gives each global of these modules a name that is its alone: its own, unless that is taken."""

    def __init__(self, trees: dict[str, ast.Module], quoted: Container[object]) -> None:
        self.trees = trees
        self.quoted = quoted
        self.origins = {module: dict(_globals(module, tree)) for module, tree in trees.items()}
        self.kernels = {(module, node.name) for module, tree in trees.items() for node in tree.body if is_kernel(node)}
        self.given: dict[Origin, str] = {}
        self.numbers = count(MOST_ARGUMENTS)

    def statements(self) -> Iterator[ast.stmt]:
        needs = {
            module: [source for source, _ in self.origins[module].values() if source != module] for module in self.trees
        }
        for module in TopologicalSorter(needs).static_order():
            if module in self.trees:
                yield from self._statements_of(module)

    def redirect(self, tree: ast.Module) -> None:
        for node in ast.walk(tree):
            match node:
                case ast.ImportFrom(module=str(module)) if module in self.trees:
                    node.module = LINKED
                    for alias in node.names:
                        alias.name, alias.asname = self._name_of((module, alias.name)), alias.asname or alias.name
                case ast.Constant(value=str(module)) if module in self.trees:
                    node.value = LINKED  # as a key of `sys.modules`

    def _name_of(self, origin: Origin) -> str:
        module, name = origin
        if module in self.origins and self.origins[module][name] != origin:
            return self._name_of(self.origins[module][name])
        if origin not in self.given:
            name = name or module
            is_taken = name in self.given.values() or hasattr(builtins, name)
            is_unseen = origin in self.kernels and name not in self.quoted  # no traceback shows a kernel
            self.given[origin] = numbered(next(self.numbers)) if is_taken or is_unseen else name
        return self.given[origin]

    def _statements_of(self, module: str) -> Iterator[ast.stmt]:
        names = {name: self._name_of(origin) for name, origin in self.origins[module].items()}
        for node in self.trees[module].body:
            match node:
                case ast.ImportFrom(module=source) if source in self.trees:
                    continue
                case ast.Import() | ast.ImportFrom():
                    for alias in node.names:
                        alias.asname = names[alias.asname or alias.name]
                case ast.FunctionDef() | ast.ClassDef():
                    node.name = names[node.name]
            rename(node, names)
            yield node


def _globals(module: str, tree: ast.Module) -> Iterator[tuple[str, Origin]]:
    for node in tree.body:
        match node:
            case ast.Import():
                yield from ((alias.asname or alias.name, (alias.name, "")) for alias in node.names)
            case ast.ImportFrom(module=str(source)):
                yield from ((alias.asname or alias.name, (source, alias.name)) for alias in node.names)
            case ast.FunctionDef() | ast.ClassDef():
                yield node.name, (module, node.name)
            case _:
                names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and is_assigned(each)]
                yield from ((name, (module, name)) for name in names)


def _source_of(tree: ast.Module) -> str:
    """`ast.unparse` alone would write `a, b = (c, d)`, for which MicroPython allocates a tuple."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple) and len(node.value.elts) > 1:
            node.value = ast.Name(ast.unparse(node.value)[1:-1])
    return ast.unparse(tree)
