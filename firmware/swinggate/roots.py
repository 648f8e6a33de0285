"""The square root of a small int, off the heap."""

from swinggate.shim import micropython


@micropython.viper
def small_root(value: int) -> int:
    """Rounded down. It finds one bit of the root at a time."""
    root = 0
    bit = 1 << 28
    while bit:
        if value >= root + bit:
            value -= root + bit
            root += bit + bit
        root >>= 1
        bit >>= 2
    return root
