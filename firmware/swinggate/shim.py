"""Stands in for MicroPython's compiler built-ins on CPython. The build removes imports of it, so no board has it.

A viper kernel must mean the same in 32-bit machine code, in CPython and in numba:
- take `array("i")` as `ptr32` and `bytearray` as `ptr8`, never index from the end, and read a byte as `b[i] & 255`;
- use `not` only in a test, and keep each local to one type;
- never let a sum or product leave 32 bits, and keep arguments and results within 31, or the call allocates;
- wrap calls in `int()`, pass only integers to other kernels, and divide only by what cannot be 0.

A call costs a board as much as several samples, so a kernel is built of `@inline` helpers, which the build writes into
it. A helper may come from another module. The build refuses, by line, what breaks these rules:
- Only kernels and helpers call a helper. Its arguments are positional, and it uses only assignment, `if` and `while`.
- A formula, which is one `return` and calls no kernel, can be used anywhere. It works an argument out at each use.
- Any other call is a whole statement, assigned value, returned value or `if` test. `a, b = helper()` makes no tuple.
- A helper may return from a branch of an `if`, or from a loop that has no `break`, but not from a loop in a loop.
- Each call is a copy of the code. What is long and called from several places should be a kernel.

Viper has registers for a kernel's first two parameters, so pass the state first: its first 32 words are then as quick
as locals. One local at a time can borrow the second register, by the annotation `fast_int` or `fast_ptr32` in a helper.
The build makes tests of `==`, `!=`, `< 0` and `>= 0` cheap. Any other comparison costs about 20 cycles.
"""

from array import array
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

Kernel = TypeVar("Kernel", bound=Callable[..., object])

if TYPE_CHECKING:
    ptr32: TypeAlias = array[int]
    ptr8: TypeAlias = bytearray
else:
    ptr32 = array
    ptr8 = bytearray
fast_int: TypeAlias = int
fast_ptr32: TypeAlias = ptr32


def const(value: int) -> int:
    """The build writes the value in wherever the name is used, in other modules too."""
    return value


def inline(helper: Kernel) -> Kernel:
    helper.__dict__["is_helper"] = True
    return helper


def view(words: ptr32, at: int) -> ptr32:
    """The words from `at` on, which must not be negative. Only for kernels: on a board it is an addition."""
    return memoryview(words)[at:]  # type: ignore[return-value]


class micropython:
    @staticmethod
    def viper(kernel: Kernel) -> Kernel:
        kernel.__dict__["is_kernel"] = True
        return kernel


is_start_up_dropped = ContextVar("is_start_up_dropped", default=False)  # each simulated board has a context of its own


class DroppedCodeError(BaseException):
    """It is no `Exception`, or the firmware would count it against an adapter and carry on."""


def start_up(function: Kernel) -> Kernel:
    """Marks what only builds the gateway. A board drops that, and every constructor, before any adapter's `start`."""

    @wraps(function, updated=())
    def guarded(*arguments: object, **keywords: object) -> object:
        if is_start_up_dropped.get():
            raise DroppedCodeError(f"{function.__qualname__} is start-up code, which a board has dropped by now")
        return function(*arguments, **keywords)

    return cast(Kernel, guarded)
