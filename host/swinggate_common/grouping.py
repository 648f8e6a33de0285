"""Parts an array's rows by a key in one pass. A mask for each key would cost keys times rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def rows_by_key(keys: NDArray[Any]) -> dict[int, NDArray[np.int64]]:
    """The indexes at which each key occurs, rising. Keys are small, and not negative."""
    counts = np.bincount(keys)
    order = np.argsort(keys.astype(np.min_scalar_type(len(counts))), kind="stable")  # narrow keys get a radix sort
    ends = np.cumsum(counts)
    return {key: order[ends[key] - counts[key] : ends[key]] for key in np.flatnonzero(counts).tolist()}
