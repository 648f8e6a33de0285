"""Hands one gateway's decoded points to the views of its signals and inventories."""

from dataclasses import dataclass, field

import polars as pl

from swinggate_host.report.inventories import InventoryView
from swinggate_host.report.page import Section
from swinggate_host.report.signals import SignalView


@dataclass
class Views:
    signals: dict[str, SignalView] = field(default_factory=dict)
    inventories: dict[str, InventoryView] = field(default_factory=dict)  # by asset

    def add(self, table: pl.DataFrame) -> None:
        for asset, inventory in self.inventories.items():
            own = table.filter(pl.col("asset") == asset, ~pl.col("signal").is_in(list(self.signals)))
            inventory.add(own, inventory.channel)
        table = table.drop("asset", "point", "reading")
        for (name,), own in table.partition_by("signal", as_dict=True, include_key=False).items():
            if name in self.signals:
                self.signals[name].add(own, self.signals[name].channel)

    def section(self, name: str) -> Section:
        return Section(
            name,
            signals=[view.content() for view in self.signals.values()],
            inventories=[view.content() for view in self.inventories.values()],
        )
