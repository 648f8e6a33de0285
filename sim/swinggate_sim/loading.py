"""Builds a gateway on CPython from a plan's source."""

import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from swinggate_common.errors import UserError
from swinggate_sim.jit import accelerate, accelerate_namespace


def load_plan(source: str, plugins: Mapping[str, Path], compiled: bool = False) -> dict[str, Any]:
    """The plan module's names, `build` among them."""
    for name, path in plugins.items():
        load_plugin(name, path)
    namespace: dict[str, Any] = {"__name__": "plan"}
    exec(compile(source, "<plan>", "exec"), namespace)
    if compiled:
        accelerate()
        accelerate_namespace(namespace)
    return namespace


def load_plugin(name: str, path: Path) -> Any:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise UserError(f"the plug-in {path} fails as it loads: {error!r}. Mend it.") from None
    return module
