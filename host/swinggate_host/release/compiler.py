"""Compiles a plan, and only the firmware modules that it uses, to the `.mpy` files that a board runs."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import mpy_cross

from swinggate_common.errors import UserError
from swinggate_host.plan.planner import Plan
from swinggate_host.release.compiler_faults import refuse_miscompiled
from swinggate_host.release.inlined_modules import inlined
from swinggate_host.release.linker import linked
from swinggate_host.release.source import PACKAGE, for_board, path_of, without_unused
from swinggate_host.release.start_up import with_start_up_listed

WITHOUT_LINE_NUMBERS = "-O3"
COLLECT = "__import__('gc').collect()"


def compile_plan(
    plan: Plan, architecture: str, also: tuple[str, ...] = (), entry_points: set[str] | None = None
) -> dict[str, bytes]:
    """Files by relative path: `plan.mpy`, plug-ins, and what they and the modules in `also` import.

    Given the names of the only functions that will be called from outside, it leaves out all that they cannot reach,
    and links the rest.
    """
    plugins = {name: path.read_text(encoding="utf-8-sig") for name, path in plan.builder.plugins.items()}
    prepared = _with_firmware({"plan": plan.source} | plugins, also, frozenset(plan.builder.features))
    if not entry_points:
        return _compile_all(prepared, architecture)
    if plugins:  # a plug-in might reach anything, by any means
        return _compile_all(_collecting(prepared), architecture)
    prepared = without_unused(prepared, entry_points)
    prepared = linked(prepared, apart={"plan", PACKAGE.name, *also})
    return _compile_all(_collecting(prepared), architecture, WITHOUT_LINE_NUMBERS)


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
    return inlined(with_start_up_listed(prepared))


def _collecting(prepared: dict[str, str]) -> dict[str, str]:
    """Collects garbage once each module is loaded and each adapter made, before it can become holes between them."""
    plan = re.sub(r"^    adapter_\d+ = .*", rf"\g<0>; {COLLECT}", prepared["plan"], flags=re.MULTILINE)
    return {module: f"{source}\n{COLLECT}\n" for module, source in (prepared | {"plan": plan}).items()}


def _compile_all(prepared: dict[str, str], architecture: str, *options: str) -> dict[str, bytes]:
    def compiled(module: str) -> tuple[str, bytes]:
        stem = module.replace(".", "/")
        stem += "/__init__" if (PACKAGE.parent / stem).is_dir() else ""
        return f"{stem}.mpy", _cross_compile(f"{stem}.py", prepared[module], architecture, *options)

    for module, source in prepared.items():  # not in the pool: CPython 3.11's `ast.parse` is not thread-safe
        refuse_miscompiled(module, source, architecture)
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
