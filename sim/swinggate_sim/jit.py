"""Compiles viper kernels with numba. It takes most of a second to start, so callers use it only for long jobs."""

import sys
from functools import cache
from hashlib import sha256
from threading import Thread
from types import FunctionType
from typing import Any

from swinggate.shim import view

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
            namespace[name].as_written = value


@cache
def _compiled(function: FunctionType) -> Any:
    """A kernel or a helper. It is compiled from a copy, whose globals are the compiled forms of all that it calls."""
    while _warming:
        _warming.pop().join()
    import numba

    if function is view:
        return _compiled_view()
    used = _globals_used(function)
    callees = {name: _compiled(value) for name, value in used.items() if isinstance(value, FunctionType)}
    copy = FunctionType(function.__code__, function.__globals__ | callees)
    # numba's cache watches only the kernel's own file, but is named after the function.
    copy.__qualname__ = f"{function.__name__}_{_fingerprint(function)}"
    # Kernels allocate nothing, so they need no reference counts, which would cost more than a helper's own work.
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
    if hasattr(function, "is_helper"):
        options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    else:  # generated kernels have no file to keep a cache beside
        options |= {"cache": function.__module__.startswith("swinggate")}
    return numba.njit(copy, **options)


def _globals_used(function: FunctionType) -> dict[str, Any]:
    names = function.__globals__
    return {name: _as_written(names[name]) for name in function.__code__.co_names if name in names}


def _as_written(value: Any) -> Any:
    return getattr(value, "as_written", value)


@cache
def _fingerprint(function: FunctionType) -> str:
    """Changes with its code, its constants, and all that it calls."""
    used = [
        _fingerprint(value) if isinstance(value, FunctionType) else value
        for value in _globals_used(function).values()
        if isinstance(value, FunctionType | int)
    ]
    code = function.__code__
    return sha256(repr((code.co_code, code.co_consts, code.co_names, used)).encode()).hexdigest()[:12]


def _compiled_view() -> Any:
    from numba.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = context.make_array(signature.return_type)(context, builder, arguments[0])
        words.data = builder.gep(words.data, [arguments[1]])
        return words._getvalue()

    return intrinsic(lambda context, words, at: (words(words, at), generate))
