"""Stands in for MicroPython's compiler built-ins on CPython. The build removes imports of it, so no board has it.

A viper kernel must mean the same in 32-bit machine code, in CPython and in numba:
- take `array("i")` as `ptr32` and `bytearray` as `ptr8`, never index from the end, and read a byte as `b[i] & 255`;
- never let a sum or product leave 32 bits, and keep arguments and results within 31, or the call allocates;
- wrap calls in `int()`, pass only integers to other kernels, and divide only by what cannot be 0.
"""

from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypeVar

Kernel = TypeVar("Kernel", bound=Callable[..., object])

if TYPE_CHECKING:
    ptr32: TypeAlias = array[int]
    ptr8: TypeAlias = bytearray
else:
    ptr32 = array
    ptr8 = bytearray


def const(value: int) -> int:
    """The build writes the value in wherever the name is used, in other modules too."""
    return value


class micropython:
    @staticmethod
    def viper(kernel: Kernel) -> Kernel:
        kernel.__dict__["is_kernel"] = True
        return kernel
