"""Compiles a plan, and only the firmware modules that it uses, to the `.mpy` files that a board runs."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import mpy_cross

from swinggate_common.errors import UserError
from swinggate_host.plan.planner import Plan
from swinggate_host.release.compiler_faults import refuse_miscompiled
from swinggate_host.release.inlined_modules import inlined
from swinggate_host.release.linker import linked
from swinggate_host.release.source import PACKAGE, PLAN, firmware_imports, for_board, path_of
from swinggate_host.release.start_up import without_marks

WITHOUT_LINE_NUMBERS = "-O3"
COLLECT = "__import__('gc').collect()"
# A plug-in may hand these modules' objects to a library, which could then use names that the plug-in never spells out.
SEEN_BY_PLUGINS = ("swinggate.plugin", "swinggate.reading", "swinggate.core.named_point")


def compile_plan(plan: Plan, architecture: str, also: tuple[str, ...] = ()) -> dict[str, bytes]:
    """Files by relative path: `plan.mpy`, plug-ins, and what they and the modules in `also` import."""
    sources = {PLAN: plan.source} | _plugins(plan)
    return _compile_all(_with_firmware(sources, also, frozenset(plan.builder.features)), architecture)


def link_plan(plan: Plan, architecture: str, script: str, platform: str) -> dict[str, bytes]:
    """As `compile_plan`, with only what the plan, its plug-ins and this script can use. See `linker.py`."""
    plugins = tuple(_plugins(plan).items())
    firmware, users = _linked(plan.source, plugins, frozenset(plan.builder.features), platform, script)
    return _compile_all(firmware, architecture, WITHOUT_LINE_NUMBERS) | _compile_all(users, architecture)


def compile_modules(sources: dict[str, str], architecture: str, also: tuple[str, ...] = ()) -> dict[str, bytes]:
    return _compile_all(_with_firmware(sources, also, None), architecture)


def _plugins(plan: Plan) -> dict[str, str]:
    return {name: path.read_text(encoding="utf-8-sig") for name, path in plan.builder.plugins.items()}


@lru_cache(maxsize=8)
def _linked(
    plan: str, plugins: tuple[tuple[str, str], ...], features: frozenset[str], platform: str, script: str
) -> tuple[dict[str, str], dict[str, str]]:
    """The sources of the firmware and the plan, and those of the plug-ins."""
    sources = _with_firmware({PLAN: plan} | dict(plugins), tuple(firmware_imports(script)), features)
    own = {name: sources.pop(name) for name, _ in plugins}
    seen = [word for module in SEEN_BY_PLUGINS if own for word in re.findall(r"def (\w+)", sources.get(module, ""))]
    return _collecting(linked(sources, [script, *own.values(), *seen], platform)), own


def _with_firmware(sources: dict[str, str], also: tuple[str, ...], features: frozenset[str] | None) -> dict[str, str]:
    """Sources for a board, by module."""
    prepared = {module: for_board(source) for module, source in sources.items()}
    wanted = [*also, *(module for source in prepared.values() for module in firmware_imports(source))]
    while wanted:
        module = wanted.pop()
        if module not in prepared:
            prepared[module] = for_board(path_of(module).read_text(encoding="utf-8"), features)
            wanted += [*firmware_imports(prepared[module]), module.rpartition(".")[0] or module]
    return inlined(prepared)


def _collecting(prepared: dict[str, str]) -> dict[str, str]:
    """Collects garbage once each module is loaded and each adapter made, before it can become holes between them."""
    plan = re.sub(r"^    adapter_\d+ = .*", rf"\g<0>; {COLLECT}", prepared[PLAN], flags=re.MULTILINE)
    return {module: f"{source}\n{COLLECT}\n" for module, source in (prepared | {PLAN: plan}).items()}


def _compile_all(prepared: dict[str, str], architecture: str, *options: str) -> dict[str, bytes]:
    def compiled(module: str) -> tuple[str, bytes]:
        stem = module.replace(".", "/")
        stem += "/__init__" if (PACKAGE.parent / stem).is_dir() else ""
        return f"{stem}.mpy", _cross_compile(f"{stem}.py", without_marks(prepared[module]), architecture, *options)

    for module, source in prepared.items():  # not in the pool: CPython 3.11's `ast.parse` is not thread-safe
        refuse_miscompiled(module, source, architecture)
    with ThreadPoolExecutor() as pool:
        return dict(pool.map(compiled, prepared))


def write_files(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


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
