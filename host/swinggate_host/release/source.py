"""Edits source for a board. Every line keeps its number, so a plug-in's traceback matches its file."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TypeGuard

import swinggate
from swinggate_common.errors import UserError

PACKAGE = Path(swinggate.__file__).parent
PLAN = "plan"  # its module
DESKTOP_ONLY = ("__future__", "typing", "collections.abc", "swinggate.shim")
Origin = tuple[str, str]  # a module, and a name that it defines
Edit = tuple[ast.stmt | ast.expr, str]


def path_of(module: str) -> Path:
    path = PACKAGE.parent.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not path.exists():
        raise UserError(f"the firmware has no module {module!r}. Check the imports of your plug-ins.")
    return path


@cache
def for_board(source: str, features: frozenset[str] | None = None) -> str:
    """Removes what only the desktop needs, and writes constants in. Features not listed become 0; None keeps all.

    MicroPython inlines a `const` only within its own module, and viper cannot use one from another at all.
    """
    tree = ast.parse(source)
    constants = _constants(tree)
    if features is not None:
        constants |= dict.fromkeys(constants.keys() & _constants_of("swinggate.core.features").keys() - features, 0)

    def edits(node: ast.AST) -> Iterator[Edit]:
        match node:
            case ast.ImportFrom(module=module, names=names):
                kept = [name for name in names if (name.asname or name.name) not in constants]
                yield _importing(node, [] if module in DESKTOP_ONLY else kept)
            case ast.If(test=ast.Name("TYPE_CHECKING")) | ast.Assign(value=ast.Call(func=ast.Name("const"))):
                yield node, "pass"
            case ast.Name(id=name) if name in constants:
                yield node, f"({constants[name]})"
            case _:
                if isinstance(node, ast.FunctionDef) and isinstance(node.returns, ast.Constant):
                    yield node.returns, "object"  # viper takes only a name here
                for child in ast.iter_child_nodes(node):
                    yield from edits(child)

    return _edited(source, list(edits(tree)))


def firmware_imports(source: str) -> list[str]:
    return re.findall(r"^\s*(?:from|import) (swinggate[\w.]*)", source, re.MULTILINE)


def is_kernel(node: ast.AST) -> TypeGuard[ast.FunctionDef]:
    return isinstance(node, ast.FunctionDef) and "micropython.viper" in map(ast.unparse, node.decorator_list)


def _importing(node: ast.ImportFrom, names: list[ast.alias]) -> Edit:
    return node, ast.unparse(ast.ImportFrom(node.module, names, 0)) if names else "pass"


def _edited(source: str, edits: list[Edit]) -> str:
    lines = source.encode().splitlines(keepends=True)
    for node, text in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        edited = lines[first][: node.col_offset] + text.encode() + lines[last][node.end_col_offset :]
        lines[first : last + 1] = [edited] + [b"\n"] * (last - first)
    return b"".join(lines).decode()


def _constants(tree: ast.Module) -> dict[str, int]:
    constants: dict[str, int] = {}
    for node in tree.body:
        match node:
            case ast.ImportFrom(module=str(module), names=names) if module.startswith("swinggate."):
                theirs = _constants_of(module)
                constants |= {name.asname or name.name: theirs[name.name] for name in names if name.name in theirs}
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Name("const"), args=[value])):
                constants[name] = eval(ast.unparse(value), {"__builtins__": {"ord": ord}}, constants)
    return constants


@cache
def _constants_of(module: str) -> dict[str, int]:
    return _constants(ast.parse(path_of(module).read_text(encoding="utf-8")))
