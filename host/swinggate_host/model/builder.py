"""What an adapter's settings plan against: they add assets, signals and adapters here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from swinggate.core.block import POINTS
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate_common.errors import UserError
from swinggate_common.units import format_duration, format_number
from swinggate_host.model.code import Call, Name
from swinggate_host.model.parts import (
    HIGHEST,
    LOWEST,
    Asset,
    LabelTable,
    PlannedAdapter,
    PlannedChannel,
    PlannedOutput,
    Role,
    Signal,
)
from swinggate_host.wire.description import Channel

if TYPE_CHECKING:
    from swinggate_host.model.boards import Board, Pins

DEFAULT_RESOLUTION = Fraction(1, 1000)
LARGEST_BLOCK = 64
MOST_ERAS = 1 << 20  # in a duration
BATCH = Fraction(1, 20)  # seconds that a reading may wait in its block


@dataclass(frozen=True)
class Target:
    """What a plan is for. In a replay, recordings stand in for the inputs and frames are kept as a capture."""

    replay: bool = False
    block_rows: int | None = None
    origin_ns: int | None = None
    hosted: bool = False  # a user's program pushes readings and takes the points


@dataclass
class Builder:
    gateway_name: str
    board_name: str
    tick: Fraction
    folder: Path  # of the gateway file
    target: Target
    wished_resolutions: dict[str, Fraction] = field(default_factory=dict)
    fixed: set[tuple[str, str]] = field(default_factory=set)  # by asset and point: those that must not auto-range

    # The table being planned.
    role: Role = "input"
    name: str = ""
    type: str = ""
    key: str = ""

    assets: list[Asset] = field(default_factory=list)
    tables: list[LabelTable] = field(default_factory=list)
    adapters: list[PlannedAdapter] = field(default_factory=list)
    channels: list[PlannedChannel] = field(default_factory=list)
    streams: list[PlannedOutput] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    plugins: dict[str, Path] = field(default_factory=dict)  # module name to file
    warnings: list[str] = field(default_factory=list)
    wishes: dict[str, Fraction] = field(default_factory=dict)  # doors' resolutions, for the next planning pass
    needs: dict[str, Fraction] = field(default_factory=dict)  # resolutions that outrank those wishes
    finishers: list[Callable[[str], None]] = field(default_factory=list)  # get the plan's digest, once all is planned
    points_capacity: int = 1
    features: set[str] = field(default_factory=set)  # the names in swinggate.core.features that the plan needs
    without_lull: dict[str, str] = field(default_factory=dict)  # inputs that every flash write costs samples, and why

    @cached_property
    def board(self) -> Board:
        from swinggate_host.model.boards import load_board

        return load_board(self.board_name)

    @cached_property
    def pins(self) -> Pins:
        from swinggate_host.model.boards import Pins

        return Pins(self.board)

    @property
    def signals(self) -> list[Signal]:
        return [signal for asset in self.assets for signal in asset.signals]

    def running_adapters(self) -> list[PlannedAdapter]:
        """In the router's order, which is also how health reports and commands number them."""
        built = [adapter for adapter in self.adapters if adapter.call]
        return sorted(built, key=lambda adapter: get_args(Role).index(adapter.role))

    def where(self, key: str) -> str:
        return f"{self.key}.{key}" if self.key and key else self.key or key

    def error(self, key: str, problem: str) -> UserError:
        """To raise about a key of the table being planned. Give the remedy too."""
        return UserError(f"{self.where(key)}: {problem}")

    def warn(self, key: str, problem: str) -> None:
        self.warnings.append(f"{self.where(key)}: {problem}")

    def ticks(self, seconds: Fraction, key: str, most: int | None = TICK_MASK) -> int:
        """A duration in ticks. Past TICK_MASK, the firmware must take it as an era and a tick."""
        ticks = seconds / self.tick
        if ticks.denominator != 1:
            problem = f"{format_duration(seconds)} is not a whole number of ticks of {format_duration(self.tick)}"
            raise self.error(key, f"{problem}. Round it, or set a finer `tick`.")
        if most is not None and abs(ticks) > most:
            limit = format_duration(most * self.tick)
            raise self.error(key, f"the longest is {limit} with this tick. Shorten it, or set a coarser `tick`.")
        return int(ticks)

    def ticks_covering(self, seconds: Fraction, key: str, most: int = TICK_MASK) -> int:
        """The same, rounded up."""
        return self.ticks(-(-seconds // self.tick) * self.tick, key, most)

    def eras(self, ticks: int, key: str) -> tuple[int, int]:
        """A duration of any length, as eras and ticks."""
        if abs(ticks >> TICK_BITS) > MOST_ERAS:
            raise self.error(key, "it is too long for this tick. Shorten it, or set a coarser `tick`.")
        return ticks >> TICK_BITS, ticks & TICK_MASK

    def add_asset(self, name: str, period: Fraction | None = None, rows: int | None = None) -> Asset:
        """An input's block holds a batch of readings; an action's holds one, unless `rows` says otherwise."""
        if any(asset.name == name for asset in self.assets):
            raise self.error("name", f"there is already an asset {name!r}. Give this one another name.")
        is_input = self.role == "input"
        if is_input:
            batch = min(LARGEST_BLOCK, max(2, int(BATCH / period) + 2)) if period else 8
            rows = self.target.block_rows or rows or batch
        ticks = max(1, round(period / self.tick)) if period else 0
        asset = Asset(name, Name(f"block_{len(self.assets)}"), self.name, is_input, rows or 1, ticks, key=self.key)
        self.assets.append(asset)
        return asset

    def add_signal(
        self,
        asset: Asset,
        point: str,
        resolution: Fraction | None = None,
        usual_resolution: Fraction = DEFAULT_RESOLUTION,
        **facts: Any,
    ) -> Signal:
        """Adds a point, with any other fields of Signal. See `resolution_of` for a resolution of None."""
        if any(signal.point == point for signal in asset.signals):
            raise self.error("", f"{asset.name!r} already has a point {point!r}. Give this one another name.")
        name = facts.pop("name", f"{asset.name}.{point}")
        signal = Signal(asset, point, name, POINTS + 2 * len(asset.signals), self.name, **facts)
        if signal.kind == "number":
            signal.resolution = resolution or self.resolution_of(name, usual_resolution)
        else:
            signal.step, signal.rounded, signal.low = True, False, 0
            signal.high = 1 if signal.kind == "boolean" else 2**16
        asset.signals.append(signal)
        return signal

    def resolution_of(self, signal_name: str, usual: Fraction = DEFAULT_RESOLUTION) -> Fraction:
        """Where the user gives none: what suits the signal's door, if it has one, or else the usual."""
        return self.wished_resolutions.get(signal_name, usual)

    def limit(self, signal: Signal, least: Fraction | None, most: Fraction | None, key: str) -> None:
        """Narrows a signal's stored range to these values. Whoever writes it must flag any value outside."""
        signal.low = LOWEST if least is None else least // signal.resolution - signal.bias
        signal.high = HIGHEST if most is None else -(-most // signal.resolution) - signal.bias
        if not LOWEST <= min(signal.low, signal.high) <= max(signal.low, signal.high) <= HIGHEST:
            step = format_number(signal.resolution)
            raise self.error(key, f"this range does not fit 32 bits in steps of {step}. Set a coarser `resolution`.")

    def auto_range(self, signal: Signal) -> None:
        """For a number whose range is set, whose resolution the user did not give, and whose writer knows decades."""
        is_open = signal.low == LOWEST or signal.high == HIGHEST
        is_fixed = signal.bias or signal.wrap or (signal.asset.name, signal.point) in self.fixed
        signal.auto_range = is_open and not is_fixed
        if signal.auto_range:
            self.features.add("WITH_DECADES")

    def fix_range(self, signal: Signal) -> None:
        """Keeps it from auto-ranging, from the next planning pass on."""
        if signal.auto_range:
            self.fixed.add((signal.asset.name, signal.point))

    def add_table(self, known: Sequence[str] = (), room: int = 0, text_room: int = 0) -> LabelTable:
        """A table of labels, with room for so many more, of so many bytes in all."""
        table = LabelTable(Name(f"labels_{len(self.tables)}"), len(self.tables), [], room, text_room, self.key)
        for label in known:
            table.index_of(label)
        self.tables.append(table)
        return table

    def add_adapter(
        self,
        call: Call | None,
        *,
        reads: Sequence[Signal] = (),
        consumes: Sequence[Asset] = (),
        produces: Sequence[Asset] = (),
        rewrites: Sequence[Signal] = (),
        counters: Sequence[str] = (),
        heap: int = 0,
        knows_decades: bool = False,
    ) -> PlannedAdapter:
        """It gets the blocks of all that it reads, rewrites or consumes. `heap` is what it allocates in `start`.

        Unless it `knows_decades`, as `swinggate.maths.decades` explains them, nothing that it reads will auto-range.
        """
        for signal in () if knows_decades else reads:
            self.fix_range(signal)
        wanted = {*consumes, *(signal.asset for signal in (*reads, *rewrites))}
        planned = PlannedAdapter(
            self.name,
            self.role,
            self.type,
            Name(f"adapter_{len(self.adapters)}"),
            None if self.role == "input" and self.target.replay else call,
            list(reads),
            [asset for asset in self.assets if asset in wanted],
            list(produces),
            list(rewrites),
            list(counters),
            heap,
            key=self.key,
        )
        self.adapters.append(planned)
        return planned

    def define(self, write: Callable[[str], str]) -> Name:
        """Adds generated source to the plan: `write(name)` defines `name`, and any helpers prefixed with it.

        It may use `micropython`, `ptr32` and `ptr8`, and import from the firmware.
        """
        name = f"generated_{len(self.definitions)}"
        self.definitions.append(write(name))
        return Name(name)

    def add_channel(self, signal: Signal, **facts: Any) -> PlannedChannel:
        """A new channel for a signal, with any other fields of Channel."""
        usual: dict[str, Any] = {
            "name": signal.name,
            "asset": signal.asset.name,
            "point": signal.point,
            "kind": signal.kind,
            "unit": signal.unit,
            "resolution": format_number(signal.resolution),
            "bias": signal.bias,
            "period": min(signal.asset.period, TICK_MASK) or 1,
            "step": signal.step,
            "wrap": None if signal.wrap is None else format_number(signal.wrap),
            "table": signal.table.index if signal.table else None,
            "from_boot": signal.from_boot,
            "alarm": signal.is_urgent,
        }
        channel = PlannedChannel([signal], Channel(**(usual | facts)), len(self.channels))
        self.channels.append(channel)
        return channel

    def rate_of(self, channel: PlannedChannel) -> float:
        """The most points a second, or 0 if that is not known."""
        period = channel.signals[0].asset.period
        return float(1 / (max(period, channel.description.min_interval) * self.tick)) if period else 0

    def reserve_points(self, count: int) -> None:
        """Makes the gateway's one Points buffer hold at least so many."""
        self.points_capacity = max(self.points_capacity, count)
