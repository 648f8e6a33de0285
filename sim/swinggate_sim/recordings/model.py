"""What a recording hands to its reader."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

GOOD, ABSENT, BAD = 0, 1, 2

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


@dataclass
class Batch:
    times: NDArray[np.int64]  # nanoseconds since 1970 UTC, in file order
    arrivals: NDArray[np.int64] | None
    cells: list[Cells]  # in the order asked for
    progress: float  # 0 to 1 through the file
