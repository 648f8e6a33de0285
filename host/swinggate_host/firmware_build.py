"""Compiles a plan, and only the firmware modules that it uses, to the `.mpy` files that a board runs."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import mpy_cross

from swinggate_host.board_source import PACKAGE, for_board, path_of, without_unused
from swinggate_host.inlined_modules import inlined
from swinggate_host.linker import linked
from swinggate_host.plan.planner import Plan
from swinggate_sim.errors import UserError

WITHOUT_LINE_NUMBERS = "-O3"


def compile_plan(
    plan: Plan, architecture: str, also: tuple[str, ...] = (), entry_points: set[str] | None = None
) -> dict[str, bytes]:
    """Files by relative path: `plan.mpy`, plug-ins, and what they and the modules in `also` import.

    Given the names of the only functions that will be called from outside, it leaves out all that they cannot reach,
    and links the rest.
    """
    plugins = {name: path.read_text(encoding="utf-8-sig") for name, path in plan.builder.plugins.items()}
    prepared = _with_firmware({"plan": plan.source} | plugins, also, frozenset(plan.builder.features))
    if entry_points and not plugins:  # a plug-in might reach anything, by any means
        prepared = linked(without_unused(prepared, entry_points), apart={"plan", PACKAGE.name, *also})
        return _compile_all(prepared, architecture, WITHOUT_LINE_NUMBERS)
    return _compile_all(prepared, architecture)


def compile_modules(sources: dict[str, str], architecture: str, also: tuple[str, ...] = ()) -> dict[str, bytes]:
    return _compile_all(_with_firmware(sources, also, None), architecture)


def _with_firmware(sources: dict[str, str], also: tuple[str, ...], features: frozenset[str] | None) -> dict[str, str]:
    """Sources for a board, by module."""
    prepared = {module: for_board(source) for module, source in sources.items()}
    wanted = [*also, *(module for source in prepared.values() for module in _firmware_imports(source))]
    while wanted:
        module = wanted.pop()
        if module not in prepared:
            prepared[module] = for_board(path_of(module).read_text(encoding="utf-8"), features)
            wanted += [*_firmware_imports(prepared[module]), module.rpartition(".")[0] or module]
    return inlined(prepared)


def _compile_all(prepared: dict[str, str], architecture: str, *options: str) -> dict[str, bytes]:
    def compiled(module: str) -> tuple[str, bytes]:
        stem = module.replace(".", "/")
        stem += "/__init__" if (PACKAGE.parent / stem).is_dir() else ""
        return f"{stem}.mpy", _cross_compile(f"{stem}.py", prepared[module], architecture, *options)

    with ThreadPoolExecutor() as pool:
        return dict(pool.map(compiled, prepared))


def write_files(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _firmware_imports(source: str) -> list[str]:
    return re.findall(r"^\s*(?:from|import) (swinggate[\w.]*)", source, re.MULTILINE)


@cache
def _cross_compile(name: str, source: str, architecture: str, *options: str) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        process = mpy_cross.run(f"-march={architecture}", *options, "-s", name, str(path), stderr=subprocess.PIPE)
        complaint = process.communicate()[1].decode(errors="replace")
        if process.returncode:
            raise UserError(f"{name} does not compile for MicroPython: {complaint.replace(str(path), name).strip()}")
        return path.with_suffix(".mpy").read_bytes()
