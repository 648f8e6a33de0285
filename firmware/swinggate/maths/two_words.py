"""What generated kernels call where a product outgrows one word. A pair stands for high * 2**30 + low, low >= 0."""

from swinggate.maths.integers import SMALL, multiply_divide
from swinggate.shim import const, micropython

LOW_BITS = const(30)
LARGEST_SQUARE = const((1 << 26) - 1)  # its high word


@micropython.viper
def divide_product(a: int, b: int, bias: int, divisor: int) -> int:
    """As `multiply_divide`, but b has any sign, and the usual sizes take no loop."""
    if b < 0:
        a = 0 - a
        b = 0 - b
    limit = SMALL // (b | 1) >> 1
    if divisor <= limit:
        whole = a // divisor
        if whole < limit and whole > 0 - limit:
            return whole * b + ((a - whole * divisor) * b + bias) // divisor
    return int(multiply_divide(a, b, bias, divisor))


@micropython.viper
def divide_pair(high: int, low: int, divisor: int) -> int:
    """Rounded down, and saturated at SMALL either way."""
    if high == 0:
        return low // divisor
    sign = 0
    if high < 0:
        # The floor of a negative quotient is the complement of the complement's.
        sign = -1
        high = -1 - high
        low = SMALL - low
    if high >= divisor:
        return SMALL ^ sign
    bit = LOW_BITS
    while bit:
        bit -= 1
        high += high + (low >> (LOW_BITS - 1))
        low = (low << 1) & SMALL
        if high >= divisor:
            high -= divisor
            low += 1
    return low ^ sign


@micropython.viper
def root_of_pair(high: int, low: int) -> int:
    """The square root, rounded down. It takes two bits of the square at a time."""
    root = 0
    rest = 0
    bit = LOW_BITS + 26 if high else LOW_BITS
    while bit:
        bit -= 2
        rest = rest << 2 | ((high >> (bit - LOW_BITS) if bit >= LOW_BITS else low >> bit) & 3)
        root += root
        if rest > root + root:
            rest -= root + root + 1
            root += 1
    return root
