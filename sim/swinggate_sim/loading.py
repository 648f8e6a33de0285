"""Builds a gateway on CPython from a plan's source."""

import sys
from collections.abc import Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from swinggate_sim.errors import UserError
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
    spec = spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise UserError(f"{path} is not a Python file. A plug-in's name ends in .py.")
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UserError(f"the plug-in {path} fails as it loads: {error!r}. Mend it.") from None
    return module
