"""Compiles a plan, and only the firmware modules that it uses, to the `.mpy` files that a board runs."""

import ast
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import mpy_cross

import swinggate
from swinggate_host.plan.planner import Plan
from swinggate_sim.errors import UserError

PACKAGE = Path(swinggate.__file__).parent
DESKTOP_ONLY = ("__future__", "typing", "collections.abc", "swinggate.shim")


def compile_plan(plan: Plan, architecture: str, also: tuple[str, ...] = ()) -> dict[str, bytes]:
    """Files by relative path: `plan.mpy`, plug-ins, and what they and the modules in `also` import."""
    plugins = {name: path.read_text(encoding="utf-8-sig") for name, path in plan.builder.plugins.items()}
    return compile_modules({"plan": plan.source} | plugins, architecture, also)


def compile_modules(sources: dict[str, str], architecture: str, also: tuple[str, ...] = ()) -> dict[str, bytes]:
    prepared = {f"{name}.py": for_board(source) for name, source in sources.items()}
    wanted = [*also, *(module for source in prepared.values() for module in _firmware_imports(source))]
    while wanted:
        module = wanted.pop()
        path = _path_of(module)
        name = path.relative_to(PACKAGE.parent).as_posix()
        if name not in prepared:
            prepared[name] = for_board(path.read_text(encoding="utf-8"))
            wanted += [*_firmware_imports(prepared[name]), module.rpartition(".")[0] or module]
    with ThreadPoolExecutor() as pool:
        compiled = pool.map(lambda name: _cross_compile(name, prepared[name], architecture), prepared)
        return {name.removesuffix(".py") + ".mpy": content for name, content in zip(prepared, compiled, strict=True)}


def write_files(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@cache
def for_board(source: str) -> str:
    """Removes what only the desktop needs, and writes constants in, keeping every line's number.

    MicroPython inlines a `const` only within its own module, and viper cannot use one from another at all.
    """
    tree = ast.parse(source)
    constants = _constants(tree)
    lines = source.encode().splitlines(keepends=True)
    edits: list[tuple[ast.stmt | ast.expr, str]] = []

    def visit(node: ast.AST) -> None:
        match node:
            case ast.ImportFrom(module=module, names=names):
                names = [name for name in names if (name.asname or name.name) not in constants]
                kept = names and module not in DESKTOP_ONLY
                edits.append((node, ast.unparse(ast.ImportFrom(module, names, 0)) if kept else "pass"))
            case ast.If(test=ast.Name("TYPE_CHECKING")) | ast.Assign(value=ast.Call(func=ast.Name("const"))):
                edits.append((node, "pass"))
            case ast.Name(id=name) if name in constants:
                edits.append((node, f"({constants[name]})"))
            case _:
                if isinstance(node, ast.FunctionDef) and isinstance(node.returns, ast.Constant):
                    edits.append((node.returns, "object"))  # viper takes only a name here
                for child in ast.iter_child_nodes(node):
                    visit(child)

    visit(tree)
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
    return _constants(ast.parse(_path_of(module).read_text(encoding="utf-8")))


def _path_of(module: str) -> Path:
    path = PACKAGE.parent.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not path.exists():
        raise UserError(f"the firmware has no module {module!r}. Check the imports of your plug-ins.")
    return path


def _firmware_imports(source: str) -> list[str]:
    return re.findall(r"^\s*(?:from|import) (swinggate[\w.]*)", source, re.MULTILINE)


@cache
def _cross_compile(name: str, source: str, architecture: str) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        process = mpy_cross.run(f"-march={architecture}", "-s", name, str(path), stderr=subprocess.PIPE)
        complaint = process.communicate()[1].decode(errors="replace")
        if process.returncode:
            raise UserError(f"{name} does not compile for MicroPython: {complaint.replace(str(path), name).strip()}")
        return path.with_suffix(".mpy").read_bytes()
