"""Keys and value types that adapters' settings share. A field's docstring is its help in editors and in the docs."""

from copy import copy
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema

from swinggate.core.clock import TICK_MASK
from swinggate_common.errors import suggest
from swinggate_common.units import parse_duration, parse_number, parse_size
from swinggate_host.model.builder import DEFAULT_RESOLUTION, Builder
from swinggate_host.model.parts import Asset, Kind, Signal
from swinggate_host.model.selectors import metadata, select


def _positive(amount: Fraction) -> Fraction:
    if amount <= 0:
        raise ValueError("it must be above 0")
    return amount


def _not_negative(amount: Fraction) -> Fraction:
    if amount < 0:
        raise ValueError("it cannot be negative")
    return amount


Number = Annotated[Fraction, PlainValidator(parse_number), WithJsonSchema({"type": "number"})]
Positive = Annotated[Number, AfterValidator(_positive)]
Offset = Annotated[Fraction, PlainValidator(parse_duration), WithJsonSchema({"type": "string", "title": "duration"})]
Duration = Annotated[Offset, AfterValidator(_not_negative)]
Period = Annotated[Offset, AfterValidator(_positive)]
Size = Annotated[int, BeforeValidator(parse_size), WithJsonSchema({"type": ["string", "integer"], "title": "size"})]
Text = Annotated[str, Field(min_length=1, max_length=200)]
Texts = Annotated[
    list[str],
    BeforeValidator(lambda written: [written] if isinstance(written, str) else written),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
Meta = dict[str, str | bool | int | float]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


class AdapterSettings(Settings):
    """A table of the gateway file. `plan` must find its signals before it adds anything, as it may be tried again."""

    plans_last: ClassVar[bool] = False  # it makes no signals, so it can see those of every other action

    type: str
    """Which adapter this is."""
    name: Text | None = None
    """Shown by `status`, and the name of the asset that it makes. The default is its type."""
    each: list[dict[str, Any]] = []
    """Makes a collection: one child per table here, whose keys replace those above."""

    @property
    def asset_name(self) -> str:
        return self.name or self.type

    def periods(self) -> list[Fraction]:
        """Durations that must be whole ticks. The default tick is 1 ms, or as much finer as these need."""
        return []

    def plan(self, builder: Builder) -> None:
        raise NotImplementedError


class Selecting(AdapterSettings):
    signals: Texts = []
    """Names of signals or assets, or globs such as `tank.*`. The default is all."""
    sources: Texts = []
    """Only signals made by these adapters."""
    where: str | None = None
    """Only signals whose metadata passes this, such as `unit == "V" and phase == "A"`."""

    def select(self, builder: Builder) -> list[Signal]:
        return select(builder, self.signals, self.sources, self.where)

    def numbers(self, builder: Builder) -> dict[Asset, list[Signal]]:
        """The selected numbers of each asset."""
        signals = [signal for signal in self.select(builder) if signal.kind == "number"]
        if not signals:
            raise builder.error("signals", "none of these is a number. Select others.")
        return by_asset(signals)


class Grouping(Selecting):
    group_by: Texts = []
    """Makes a collection: one child per `signal`, `asset`, `source` or value of a metadata key."""

    def groups(self, builder: Builder, signals: list[Signal]) -> dict[str, list[Signal]]:
        """By the group's name: its values joined with `_`. Without `group_by` there is one, named ""."""
        groups: dict[str, list[Signal]] = {}
        for signal in signals:
            facts = metadata(signal)
            for key in self.group_by:
                if key not in facts:
                    raise builder.error("group_by", f"{signal.name!r} has no {key!r}. {suggest(key, facts)}")
            groups.setdefault("_".join(str(facts[key]) for key in self.group_by), []).append(signal)
        return groups


def by_asset(signals: list[Signal]) -> dict[Asset, list[Signal]]:
    found: dict[Asset, list[Signal]] = {}
    for signal in signals:
        found.setdefault(signal.asset, []).append(signal)
    return found


def carried_points(builder: Builder, asset: Asset, names: list[str]) -> list[Signal]:
    """Those that a `carry` key names."""
    points = {name: signal for signal in asset.signals for name in (signal.point, signal.name)}
    for name in names:
        if name not in points:
            raise builder.error("carry", f"{asset.name!r} has no point {name!r}. {suggest(name, points)}")
    return list(dict.fromkeys(points[name] for name in names))


def full_turn(unit: str) -> Fraction | None:
    return Fraction(360) if unit.lower() in ("deg", "°", "degrees") else None


class PointSettings(Settings):
    """What any point may say of itself."""

    unit: str = ""
    """Its engineering unit."""
    resolution: Positive | None = None
    """The step of its values. The default is the sensor's own, or else suits its door or is 0.001, and auto-ranges."""
    interpolation: Literal["linear", "step"] = "linear"
    """`step` holds each value until the next, as for a set point."""
    wrap: Positive | None = None
    """A full turn, if it is an angle. The default is 360 for the unit `deg`."""
    meta: Meta = {}
    """Your own metadata, for `where` and `group_by`."""

    def add_to(
        self,
        builder: Builder,
        asset: Asset,
        name: str,
        /,
        usual_resolution: Fraction = DEFAULT_RESOLUTION,
        **facts: Any,
    ) -> Signal:
        """`facts` are fields of Signal, and win over what the user wrote."""
        own: dict[str, Any] = {
            "resolution": self.resolution,
            "unit": self.unit,
            "step": self.interpolation == "step",
            "wrap": self.wrap or full_turn(self.unit),
            "meta": dict(self.meta),
        }
        return builder.add_signal(asset, name, usual_resolution=usual_resolution, **(own | facts))


class DeclaredPoint(PointSettings):
    """A point that arrives as written text: a decimal, a label, or true or false."""

    kind: Kind = "number"
    """What its values are."""
    min: Number | None = None
    """The least that it can be. A value below is bad. A narrow range lets expressions stay off the heap."""
    max: Number | None = None
    """The most that it can be. A value above is bad."""
    max_labels: Annotated[int, Field(ge=1, le=4096)] = 64
    """How many different texts it can have in one boot, at 16 bytes each on average. Later ones are bad."""

    def add_to(
        self,
        builder: Builder,
        asset: Asset,
        name: str,
        /,
        usual_resolution: Fraction = DEFAULT_RESOLUTION,
        **facts: Any,
    ) -> Signal:
        table = builder.add_table((), self.max_labels, max(256, 16 * self.max_labels)) if self.kind == "text" else None
        facts = {"kind": self.kind, "table": table, "rounded": True} | facts
        signal = super().add_to(builder, asset, name, usual_resolution, **facts)
        if self.kind == "number":
            builder.limit(signal, self.min, self.max, f"points.{name}")
            if not self.resolution:
                builder.auto_range(signal)
        return signal


class Input(AdapterSettings):
    timeout: Period | None = None
    """Silence for longer than this leaves a gap. A replay uses it only if it is written here."""
    columns: dict[str, str | int] = {}
    """For a replay: the recording's column, by name or position, for each point not named like it."""
    meta: Meta = {}
    """Metadata for all its points."""

    def finish_asset(self, builder: Builder, asset: Asset, usual_timeout: Fraction | None) -> None:
        """Call this for each asset, once its points are added."""
        if self.timeout:
            asset.timeout = builder.ticks(self.timeout, "timeout")
        elif usual_timeout and not builder.target.replay:
            asset.timeout = min(TICK_MASK, -(-usual_timeout // builder.tick))
        if not asset.signals:
            raise builder.error("points", "there are none. Add at least one.")
        for signal in asset.signals:
            signal.meta = self.meta | signal.meta
            asset.columns[signal.point] = self.columns.get(signal.name, self.columns.get(signal.point, signal.point))
        asset.recorded = [copy(signal) for signal in asset.signals]
