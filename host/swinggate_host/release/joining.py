"""Joins the firmware's modules into one. Each would cost a board four long names, and a table of its imports."""

import ast
from collections.abc import Iterator
from graphlib import TopologicalSorter

from swinggate_host.release.program import Program, names_bound, nodes_in, rename
from swinggate_host.release.source import PACKAGE, PLAN, Origin

# A look-up that misses the globals walks most of their table, so the loop's built-in functions are put in it.
HOT_BUILTINS = ("abs", "len", "max", "min")


def join_modules(program: Program, home: str, importable: list[str], kept: set[str], foreign: set[str]) -> Program:
    """Afterwards, no global has the name of another, or a `foreign` one. Each of `importable` keeps what is `kept`.

    A module that is imported inside a function stays apart, as the plan does, since it is loaded late or unloaded.
    """
    nodes = nodes_in(program)
    late = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.col_offset and node.module in program]
    apart = {PLAN, PACKAGE.name, *(node.module for node in late)}
    homes = {module: module if module in apart else home for module in program}
    names = _Globals(program, homes, [home, PLAN], foreign.union(HOT_BUILTINS))
    joined = {home: ast.parse("\n".join(f"{name} = {name}" for name in HOT_BUILTINS))}
    for module in names.loading_order():
        joined.setdefault(homes[module], ast.Module([], [])).body += names.statements_of(module)
    if PLAN in joined:
        _move_classes(joined[PLAN], joined[home], home)
    for module in importable:
        joined.setdefault(module, ast.Module(names.exports_of(module, kept), []))
    for line in late:
        line.names = [names.alias((str(line.module), each.name), each.asname or each.name) for each in line.names]
    for node in nodes:
        if isinstance(node, ast.Constant) and node.value in homes:
            node.value = homes[str(node.value)]  # as a key of `sys.modules`
    return joined


def _move_classes(plan: ast.Module, tree: ast.Module, home: str) -> None:
    """A live function keeps all its module's literals. The plan's classes use only the firmware's globals."""
    for at, node in enumerate(plan.body):
        if isinstance(node, ast.ClassDef):
            tree.body.append(node)
            plan.body[at] = ast.ImportFrom(home, [ast.alias(node.name)], 0)


class _Globals:
    """Gives each a name that is its alone: its own, unless that is taken."""

    def __init__(self, program: Program, homes: dict[str, str], first: list[str], taken: set[str]) -> None:
        self.program, self.homes = program, homes
        self.origins = {module: _origins(module, tree) for module, tree in program.items()}
        self.given: dict[Origin, str] = {}
        for module in [*first, *sorted(program)]:
            for origin in map(self._definition_of, self.origins.get(module, {}).values()):
                name = origin[1] or origin[0]
                taken.add(self.given.setdefault(origin, f"{name}_{len(self.given)}" if name in taken else name))

    def loading_order(self) -> list[str]:
        needs = {
            module: [source for source, _ in self.origins[module].values() if source != module]
            for module in sorted(self.program)
        }
        return [module for module in TopologicalSorter(needs).static_order() if module in self.program]

    def statements_of(self, module: str) -> Iterator[ast.stmt]:
        origins, body = self.origins[module], self.program[module].body
        rename(body, {name: self.given[self._definition_of(origin)] for name, origin in origins.items()})
        for node in body:
            if isinstance(node, ast.ImportFrom) and node.module in self.program:
                for each in node.names:
                    yield from self._import((node.module, each.name), self.homes[module])
            else:
                yield node

    def exports_of(self, module: str, kept: set[str]) -> list[ast.stmt]:
        names = [name for name in self.origins[module] if name in kept]
        return [node for name in names for node in self._import((module, name), module, name)]

    def alias(self, origin: Origin, name: str | None) -> ast.alias:
        return ast.alias(self.given[self._definition_of(origin)], name)

    def _import(self, origin: Origin, into: str, name: str | None = None) -> Iterator[ast.stmt]:
        source = self.homes.get(self._definition_of(origin)[0], self.homes[origin[0]])
        if source != into:
            yield ast.ImportFrom(source, [self.alias(origin, name)], 0)

    def _definition_of(self, origin: Origin) -> Origin:
        module, name = origin
        found = self.origins.get(module, {}).get(name, origin)
        return origin if found == origin else self._definition_of(found)


def _origins(module: str, tree: ast.Module) -> dict[str, Origin]:
    """A module that is imported whole has "" for its name."""
    declared = [name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names]
    origins = {name: (module, name) for name in names_bound(tree.body) + declared}
    for node in tree.body:
        match node:
            case ast.Import():
                origins |= {alias.asname or alias.name: (alias.name, "") for alias in node.names}
            case ast.ImportFrom(module=str(source)):
                origins |= {alias.asname or alias.name: (source, alias.name) for alias in node.names}
    return origins
