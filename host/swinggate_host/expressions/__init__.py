"""Checks expressions on the host and compiles them to integer code, so that a board evaluates no text.

`syntax` reads one, `translate` gives it meaning with the exact fractions of `arithmetic`, and `code` writes the
integer statements: once as viper, and once with big integers for the rows that leave 32 bits.
"""

from swinggate_host.expressions.expression import Expression, parse_expression

__all__ = ["Expression", "parse_expression"]
