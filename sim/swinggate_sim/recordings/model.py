"""What a recording hands to its reader."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

GOOD, ABSENT, BAD = 0, 1, 2
SILENT = 3  # only in a replay, in every cell of a row that stands for a silence

Kind = Literal["number", "text", "boolean"]


@dataclass(frozen=True)
class Column:
    name: str
    position: int  # 1-based in the file; a tag's is its rank of first appearance
    kind: Kind
    unit: str = ""
    is_row_number: bool = False
    on_change: bool = False  # a tag logged on change holds its value between rows
    has_words: bool = False  # a numeric column that also holds words, and not only stand-ins such as `Bad`


@dataclass
class Cells:
    values: NDArray[Any]  # float64, or for text int32 indexes into `texts`; 0 where not GOOD
    state: NDArray[np.uint8]  # GOOD, ABSENT or BAD
    texts: list[str] = field(default_factory=list)  # valid for this batch only

    @property
    def filled(self) -> "Cells":
        """These cells, less any absent ones that are cheap to leave out."""
        return self


class SparseCells(Cells):
    """A tag's cells in a long-form batch, which are absent but for `rows`. They are spread out only on demand."""

    def __init__(self, filled: Cells, rows: NDArray[np.int64], length: int) -> None:
        self._filled, self.rows, self.texts, self.length = filled, rows, filled.texts, length

    @property
    def filled(self) -> Cells:
        return self._filled

    @cached_property
    def values(self) -> NDArray[Any]:  # type: ignore[override]
        return self._spread(self._filled.values, 0)

    @cached_property
    def state(self) -> NDArray[np.uint8]:  # type: ignore[override]
        return self._spread(self._filled.state, ABSENT)

    def _spread(self, own: NDArray[Any], elsewhere: int) -> NDArray[Any]:
        spread = np.full(self.length, elsewhere, own.dtype)
        spread[self.rows] = own
        return spread


@dataclass
class Batch:
    times: NDArray[np.int64]  # nanoseconds since 1970 UTC, in file order
    arrivals: NDArray[np.int64] | None
    cells: list[Cells]  # in the order asked for
    progress: float  # 0 to 1 through the file


def even_period(steps: NDArray[np.int64]) -> int:
    """The usual step between samples if most steps are near it, else 0."""
    usual = np.median(steps)
    return int(usual) if np.mean(np.abs(steps - usual) <= usual / 2) >= 0.75 else 0
