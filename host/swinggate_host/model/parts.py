"""What the planner knows of a gateway: assets, signals, adapters and channels."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from swinggate.core.block import POINTS
from swinggate.maths.decades import MOST_DECADES
from swinggate.quality import OVER_RANGE, UNDER_RANGE
from swinggate_host.model.code import Call, Name
from swinggate_host.wire.description import Channel, Description

Role = Literal["input", "filter", "action", "output"]
Kind = Literal["number", "text", "boolean"]
HIDDEN = "\0"  # starts the name of a point that only the tool itself uses
LOWEST, HIGHEST = -(2**31), 2**31 - 1


@dataclass(eq=False)
class LabelTable:
    """The labels of a text point: those known now, then room for those that a sensor sends."""

    variable: Name
    index: int
    known: list[str]
    capacity: int
    text_size: int
    key: str = ""

    def index_of(self, label: str) -> int:
        """Makes a label known, so that generated code can compare a value with it."""
        if label not in self.known:
            self.known.append(label)
            self.capacity += 1
            self.text_size += len(label.encode())
        return self.known.index(label)


@dataclass(eq=False)
class Asset:
    name: str
    variable: Name  # its block
    source: str
    is_input: bool
    rows: int  # the block's capacity
    period: int = 0  # the usual ticks between readings; 0 if unknown
    timeout: int = 0
    hurried: bool = False  # so fast that a door must end a long line rather than slow down
    signals: list[Signal] = field(default_factory=list)
    own_points: int = 0  # how many of the signals its maker fills; filters and inventories add the rest
    columns: dict[str, str | int] = field(default_factory=dict)  # point to recording column
    recorded: list[Signal] = field(default_factory=list)  # copies of an input's points, as before any filter
    key: str = ""  # of the table that made it


@dataclass(eq=False)
class Signal:
    """A point of an asset. Its value is `(stored + bias) * resolution`, and `low <= stored <= high`."""

    asset: Asset
    point: str
    name: str
    at: int  # of its value in a row; its flags follow
    source: str
    kind: Kind = "number"
    resolution: Fraction = Fraction(1)
    bias: int = 0
    low: int = LOWEST
    high: int = HIGHEST
    auto_range: bool = False  # past LOWEST or HIGHEST, where that is its limit, a value takes coarser steps
    rounded: bool = False  # stored values are rounded from finer ones
    unit: str = ""
    step: bool = False
    wrap: Fraction | None = None  # a full turn, for an angle
    meta: dict[str, str | int | float | bool] = field(default_factory=dict)
    table: LabelTable | None = None
    hidden: bool = False  # no pattern selects it
    rewritten: bool = False  # a filter changes its values
    in_report: bool = False  # outputs get it within its inventory's report
    from_boot: bool = False  # a total that is 0 at each boot
    in_burst: bool = False  # an action takes it only if it names it
    is_urgent: bool = False  # no door may hold back a change

    def facts(self) -> dict[str, Any]:
        """For `add_signal`, to make one that holds copies of this one's samples."""
        keys = "kind resolution bias low high auto_range rounded unit step wrap table".split()
        return {key: getattr(self, key) for key in keys} | {"meta": dict(self.meta)}

    @property
    def column(self) -> int:
        return (self.at - POINTS) // 2

    @property
    def open_ends(self) -> int:
        """The flags of the ends at which it auto-ranges."""
        return self.auto_range * (UNDER_RANGE * (self.low == LOWEST) | OVER_RANGE * (self.high == HIGHEST))

    @property
    def reach(self) -> tuple[int, int]:
        """`low` and `high`, with what auto-ranging adds to them."""
        widest = 10**MOST_DECADES
        low, high = (widest if self.open_ends & end else 1 for end in (UNDER_RANGE, OVER_RANGE))
        return self.low * low, self.high * high


@dataclass(eq=False)
class PlannedAdapter:
    """One adapter on the board. The children of a collection share a name."""

    name: str
    role: Role
    type: str
    variable: Name
    call: Call | None  # None for an input that a recording or a program stands in for
    reads: list[Signal]
    consumes: list[Asset]
    produces: list[Asset]
    rewrites: list[Signal]
    counters: list[str]
    heap: int
    setup: list[tuple[str, tuple[object, ...]]] = field(default_factory=list)  # methods to call once it is made
    sends: list[PlannedChannel] = field(default_factory=list)  # of an output that has no Stream
    notes: list[str] = field(default_factory=list)  # what `check` says of its limits
    needs_order: bool = True  # False if, on a board, one asset's readings may reach it a block ahead of another's
    key: str = ""


@dataclass(eq=False)
class PlannedChannel:
    """A channel that outputs may take: a door's points, or an inventory's reports."""

    signals: list[Signal]
    description: Channel
    number: int
    maker: PlannedAdapter | None = None


@dataclass(frozen=True)
class PlannedSpool:
    wanted: int  # bytes; 0 for half of the free flash
    save_interval: Fraction


@dataclass(eq=False)
class PlannedOutput:
    """What an output sends, for `check` and for a replay."""

    output: PlannedAdapter
    channels: list[PlannedChannel]
    queue: int
    frame_size: int  # 0 for text
    description: Description | None = None
    spool: PlannedSpool | None = None  # in a replay, the one that the board would have
    bytes_per_second: int = 0  # 0 if the port sets no limit
    line_bytes: dict[PlannedChannel, int] = field(default_factory=dict)  # of text, for each point or report
