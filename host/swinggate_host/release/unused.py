"""Removes from a whole program what it can never run or read. It goes by names, and knows no types."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator

from swinggate_host.release.program import Program, bases_of, quoted_attribute, targets_of
from swinggate_host.release.source import is_kernel
from swinggate_host.release.vocabulary import VOCABULARY


def strip(tree: ast.Module, platform: str) -> ast.Module:
    """Takes out the branches that a constant rules out, and the annotations that are never evaluated."""
    _Stripper(platform).visit(tree)
    return tree


def remove_unused(program: Program, kept: Collection[str]) -> None:
    """Edits it in place. `kept` are the names that are used from outside."""
    _keep_only(program, _used(program, kept))


class _Stripper(ast.NodeTransformer):
    def __init__(self, platform: str) -> None:
        self.platform = platform

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if not is_kernel(node):
            node.returns = None
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Constant(None)
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(ast.Attribute(ast.Name("sys"), "platform"), [ast.Eq()], [ast.Constant(platform)]):
                return ast.Constant(platform == self.platform)
        return self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        while len(node.values) > 1 and isinstance(first := node.values[0], ast.Constant):
            node.values = [first] if bool(first.value) == isinstance(node.op, ast.Or) else node.values[1:]
        return node if len(node.values) > 1 else node.values[0]

    def visit_If(self, node: ast.If | ast.IfExp) -> object:
        self.generic_visit(node)
        if not isinstance(node.test, ast.Constant):
            return node
        return (node.body if node.test.value else node.orelse) or ast.Pass()

    visit_IfExp = visit_If


def _used(program: Program, kept: Collection[str]) -> set[str]:
    used: set[str] = set()
    waiting: dict[str, list[ast.AST]] = defaultdict(list)  # what matters only once this name is used
    nodes: list[ast.AST] = [*program.values(), *map(ast.Name, kept)]
    while nodes:
        node = nodes.pop()
        if (name := _name_read(node)) and name not in used:
            used.add(name)
            nodes += waiting.pop(name, [])
        if isinstance(node, ast.alias):
            nodes.append(ast.Name(node.name))
        for child in ast.iter_child_nodes(node):
            needed_by = _name_defined(child, node)
            (nodes if needed_by is None or needed_by in used else waiting[needed_by]).append(child)
    return used


def _name_read(node: ast.AST) -> str | None:
    match node:
        case ast.AugAssign(ast.Name(name) | ast.Attribute(_, name)):
            return name
        case ast.Name(name) | ast.Attribute(_, name) if not isinstance(getattr(node, "ctx", None), ast.Store):
            return name
    return quoted_attribute(node)


def _name_defined(node: ast.AST, parent: ast.AST) -> str | None:
    """None if it is needed whenever its parent is. MicroPython itself calls special methods, and a stream's."""
    match node, parent:
        case ast.FunctionDef(name), ast.ClassDef() if name.endswith("__") or "IOBase" in bases_of(parent):
            return None
        case ast.FunctionDef(name) | ast.ClassDef(name), ast.Module() | ast.ClassDef():
            return name
        case ast.alias(name, alias), ast.ImportFrom():
            return alias or name
    return None


def _keep_only(program: Program, used: set[str]) -> None:
    def is_needed(node: ast.AST, parent: ast.AST) -> bool:
        return (name := _name_defined(node, parent)) is None or name in used

    def is_unread(target: ast.expr, parent: ast.AST) -> bool:
        match target, parent:
            case (ast.Attribute(ast.Name("self"), name), _) | (ast.Name(name), ast.Module() | ast.ClassDef()):
                return name not in used and name not in VOCABULARY
        return False

    def trimmed(body: list[ast.stmt], parent: ast.AST) -> Iterator[ast.stmt]:
        for node in (node for node in body if is_needed(node, parent)):
            if isinstance(node, ast.ImportFrom):
                node.names = [alias for alias in node.names if is_needed(alias, node)]
                if not node.names:
                    continue
            elif isinstance(node, ast.Assign | ast.AnnAssign) and (value := node.value):
                if targets := [target for target in targets_of(node) if not is_unread(target, parent)]:
                    node = ast.copy_location(ast.Assign(targets, value), node)
                elif any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(value)):
                    node = ast.Expr(value)
                else:
                    continue
            trim(node)
            yield node

    def trim(parent: ast.AST) -> None:
        for field in ("body", "orelse"):
            if body := getattr(parent, field, None):
                setattr(parent, field, list(trimmed(body, parent)) or [ast.Pass()])

    for tree in program.values():
        trim(tree)
