from fractions import Fraction
from typing import Any, Literal

from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import HIDDEN
from swinggate_host.model.settings import DeclaredPoint, Input, Number, Period


class ExternalPoint(DeclaredPoint):
    exact: bool = False
    """Its values are whole multiples of the resolution, so a door need not allow for rounding."""
    centre: Number = Fraction(0)
    """The middle of its 32-bit range, for values that are large beside their resolution."""


class External(Input):
    """Readings that come from a recording, or from a program that hosts the router."""

    type: Literal["external"]
    period: Period | None = None
    """The usual time between readings, which makes times cheaper to send."""
    points: dict[str, ExternalPoint]
    """Its points, by name."""
    bare_names: bool = False
    """Name its signals by point alone, without the asset."""

    def periods(self) -> list[Fraction]:
        return [self.period] if self.period else []

    def plan(self, builder: Builder) -> None:
        asset = builder.add_asset(self.asset_name, self.period)
        for name, point in self.points.items():
            facts: dict[str, Any] = {"rounded": not point.exact, "hidden": name.startswith(HIDDEN)}
            facts["name"] = name if self.bare_names else f"{asset.name}.{name}"
            if point.centre and point.kind == "number":
                resolution = point.resolution or builder.resolution_of(facts["name"])
                facts["bias"] = round(point.centre / resolution)
            point.add_to(builder, asset, name, **facts)
        self.finish_asset(builder, asset, None)
        builder.add_adapter(None, produces=[asset])
