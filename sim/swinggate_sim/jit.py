"""Compiles viper kernels with numba. It takes most of a second to start, so callers use it only for long jobs."""

import sys
from functools import cache
from threading import Thread
from types import FunctionType
from typing import Any

WORTH_COMPILING = 150_000  # samples or points
_warming: list[Thread] = []


def warm_up() -> None:
    """Starts numba on another core, while the caller reads its file."""

    def load() -> None:
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()

    sys.setswitchinterval(2e-4)  # or the reader waits 5 ms for the interpreter after each call into a library
    _warming.append(Thread(target=load))
    _warming[-1].start()


def accelerate() -> None:
    """Swaps in compiled kernels in every Swinggate module loaded so far. They give the same results."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("swinggate", "swinggate_sim", "swinggate_host"):
            accelerate_namespace(vars(module))


def accelerate_namespace(namespace: dict[str, Any]) -> None:
    for name, value in list(namespace.items()):
        if isinstance(value, FunctionType) and getattr(value, "is_kernel", False):
            namespace[name] = _compiled(value)


@cache
def _compiled(kernel: FunctionType) -> Any:
    while _warming:
        _warming.pop().join()
    import numba

    # Generated kernels have no file to keep a cache beside.
    return numba.njit(kernel, cache=kernel.__module__.startswith("swinggate"), nogil=True, error_model="numpy")
