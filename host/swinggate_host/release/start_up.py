"""Tells the boot code which functions are marked `@start_up`, so that it can drop them. A board never sees the mark."""

import ast
import re

from swinggate_host.release.program import Program, members_in, names_bound, targets_of

LIST = "_START_UP"
MARK = "start_up"


def without_marks(source: str) -> str:
    """Every line keeps its number."""
    return re.sub(rf"^ *@{MARK}\b.*", "", source, flags=re.MULTILINE)


def start_up_names(program: Program) -> set[str]:
    """Boot drops by name, so one that is ever unmarked is spared."""
    members = members_in(program)
    unmarked = names_bound(node for node in members if not (is_marked(node) or isinstance(node, ast.ImportFrom)))
    return {*names_bound(filter(is_marked, members))}.difference(unmarked)


def is_marked(node: ast.AST) -> bool:
    """Every constructor counts as marked."""
    return isinstance(node, ast.FunctionDef) and (
        node.name == "__init__" or MARK in map(ast.unparse, node.decorator_list)
    )


def list_for_boot(tree: ast.Module, names: set[str]) -> None:
    for node in tree.body:
        if isinstance(node, ast.Assign) and LIST in map(ast.unparse, targets_of(node)):
            node.value = ast.Tuple(list(map(ast.Constant, sorted(names))), ast.Load())
