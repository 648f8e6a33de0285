"""Inlines every kernel in a board's sources, and removes the helpers."""

import ast
from functools import cache

from swinggate_host.release.inliner import Function, Inliner, refusal
from swinggate_host.release.source import Origin, is_kernel


def inlined(sources: dict[str, str]) -> dict[str, str]:
    """Sources by module, with constants written in. A module that held only helpers is left out.

    An inlined kernel moves to the end of its module, so that every other line keeps its number.
    """
    libraries = tuple(sorted((module, source) for module, source in sources.items() if "@inline" in source))
    results = {module: _rewritten(module, source, libraries) for module, source in sources.items()}
    return {module: source for module, source in results.items() if source is not None}


@cache
def _helpers_in(libraries: tuple[tuple[str, str], ...]) -> dict[Origin, Function]:
    return {
        (module, node.name): Function(module, node)
        for module, source in libraries
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef) and "inline" in map(ast.unparse, node.decorator_list)
    }


@cache
def _rewritten(module: str, source: str, libraries: tuple[tuple[str, str], ...]) -> str | None:
    helpers, tree, lines = _helpers_in(libraries), ast.parse(source), source.split("\n")
    origins = {each: _origins(each, text) for each, text in (*libraries, (module, source))}
    names = dict(origins[module])
    inlinable = {name for name, origin in names.items() if origin in helpers}
    code = [node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom | ast.Expr | ast.Pass)]
    if inlinable and all(isinstance(node, ast.FunctionDef) and node.name in inlinable for node in code):
        return None
    moved: set[str] = set()
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and any((each.asname or each.name) in inlinable for each in node.names):
            node.names = [each for each in node.names if (each.asname or each.name) not in inlinable]
            _replace(lines, node, ast.unparse(node) if node.names else "")
        elif isinstance(node, ast.FunctionDef) and node.name in inlinable:
            _replace(lines, node, "")
        elif is_kernel(node) and (module.startswith("swinggate.") or _mentions(node, {"view", *inlinable})):
            inliner = Inliner(helpers, origins)
            kernel = inliner.inlined(Function(module, node))
            for name, origin in inliner.needs.items():
                if name not in names:
                    lines.append(f"from {origin[0]} import {origin[1]} as {name}")
                if names.setdefault(name, origin) != origin:
                    raise Function(module, node).refusal(node, f"{name} means something else in a helper's module")
            _replace(lines, node, "")
            lines += [ast.unparse(kernel), ""]
            moved.add(node.name)
        elif inlinable or moved:
            _refuse_uses(module, node, inlinable, moved)
    return "\n".join(lines)


def _mentions(node: ast.AST, names: set[str]) -> bool:
    return any(isinstance(each, ast.Name) and each.id in names for each in ast.walk(node))


def _refuse_uses(module: str, node: ast.AST, helpers: set[str], moved: set[str]) -> None:
    if isinstance(node, ast.Name) and node.id in helpers | moved:
        why = "only a kernel can call it" if node.id in helpers else "it is used while its module loads"
        raise refusal(module, node.lineno, node.id, why)
    for child in ast.iter_child_nodes(node):
        _refuse_uses(module, child, helpers, set() if isinstance(node, ast.FunctionDef) else moved)


def _replace(lines: list[str], node: ast.stmt, text: str) -> None:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    last = node.end_lineno or first
    lines[first - 1 : last] = [text] + [""] * (last - first)


@cache
def _origins(module: str, source: str) -> dict[str, Origin]:
    origins: dict[str, Origin] = {}
    for node in ast.parse(source).body:
        match node:
            case ast.ImportFrom(module=str(other)):
                origins |= {alias.asname or alias.name: (other, alias.name) for alias in node.names}
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                origins[name] = module, name
    return origins
