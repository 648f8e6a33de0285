"""Stored integers as the values that people use, and back. Plug-ins and hosting programs see these."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swinggate.core.labels import Labels


class Scale:
    """A number is `(stored + bias) * numerator / denominator`. A denominator of 0 is for true and false."""

    def __init__(self, numerator: int, denominator: int, bias: int, low: int, high: int, labels: Labels | None) -> None:
        self.numerator = numerator
        self.denominator = denominator
        self.bias = bias
        self.low = low
        self.high = high
        self.labels = labels

    def value(self, stored: int) -> Any:
        labels = self.labels
        if labels:
            return str(labels.text[labels.start(stored) : labels.start(stored + 1)], "utf-8", "replace")
        if not self.denominator:
            return bool(stored)
        scaled = (stored + self.bias) * self.numerator
        return scaled if self.denominator == 1 else scaled / self.denominator

    def text(self, stored: int) -> str:
        """A number is exact, as a float would not be."""
        if self.labels or not self.denominator:
            return str(self.value(stored)) if self.labels else "true" if stored else "false"
        whole, rest = divmod(abs(stored + self.bias) * self.numerator, self.denominator)
        text = ("-" if stored + self.bias < 0 else "") + str(whole) + ("." if rest else "")
        while rest:  # it ends, since a channel's resolution is a decimal
            digit, rest = divmod(10 * rest, self.denominator)
            text += str(digit)
        return text

    def steps(self, value: Any) -> int | None:
        """The nearest whole steps, or None for no number at all. A label that does not fit is above the range."""
        if value is None:
            return None
        if self.labels:
            text = bytearray(value.encode())
            index = self.labels.intern(text, 0, len(text))
            return index if index >= 0 else self.high + 1
        if value - value != 0:  # NaN or infinite
            return None
        if not self.denominator:
            return int(bool(value))
        if value % 1 == 0:  # as every large float is; a board's would lose digits if multiplied
            return (2 * int(value) * self.denominator + self.numerator) // (2 * self.numerator)
        return int(round(value * self.denominator / self.numerator))  # noqa: RUF046 (NumPy's round is not an int)
