"""An inventory's reports as amounts that can be added up and compared."""

from collections.abc import Mapping

import polars as pl

from swinggate.core import points
from swinggate_host.wire.categories import RESERVED
from swinggate_host.wire.description import Channel

TOTAL = RESERVED[points.TOTAL]


def as_amounts(entries: pl.DataFrame, channel: Channel) -> pl.DataFrame:
    """One inventory's entries without its gaps, and with any percentages turned back into readings or seconds."""
    entries = entries.drop_nulls("value")
    if not channel.percentage:
        return entries
    value, is_total = pl.col("value"), pl.col("point") == TOTAL
    total = pl.when(is_total).then(value).max().over("reading")
    unit = float(channel.total_resolution)
    amount = (value / 100 * total / unit).round() * unit  # exact, up to a total of 10,000 units
    return entries.with_columns(value=pl.when(is_total).then(value).otherwise(amount))


def under_represented(amounts: Mapping[str, float]) -> set[str]:
    """The categories with under half of what each would have if all had the same."""
    real = {name: amount for name, amount in amounts.items() if name not in RESERVED.values()}
    total = sum(real.values())
    return {name for name, amount in real.items() if amount < total / len(real) / 2}
