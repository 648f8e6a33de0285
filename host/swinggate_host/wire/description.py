"""What a hello tells a collector about a gateway, so that it needs no gateway file."""

import json
import zlib
from dataclasses import asdict, dataclass, field, fields
from fractions import Fraction
from typing import Any, Self, TypeVar

from swinggate.outputs.protocol import USUAL_PACE_MS

LARGEST_DESCRIPTION = 1 << 24
# What a health report has where the description does not say.
FIRST_HEALTH = (
    "reset_cause free_heap longest_pass_us queue_size queue_used dropped_frames next_sequence rejected_commands level"
).split()
Record = TypeVar("Record")


def from_known(kind: type[Record], content: dict[str, Any]) -> Record:
    """A dataclass, from the keys that it has. A later release may send more."""
    return kind(**{each.name: content[each.name] for each in fields(kind) if each.name in content})  # type: ignore[arg-type]


@dataclass
class Channel:
    """One signal in one form. Exact numbers are decimal strings.

    A value is `(sent * grid + bias) * resolution`. At level n, the deviation is 2**n times this one.
    """

    name: str
    asset: str
    point: str
    kind: str = "number"  # or "text", "boolean", "report"
    unit: str = ""
    resolution: str = "1"
    bias: int = 0
    grids: list[int] = field(default_factory=list)  # the fitted door's, by level
    period: int = 1  # ticks
    step: bool = False
    wrap: str | None = None
    from_boot: bool = False  # a total that starts from 0 at each boot
    alarm: bool = False  # a boolean that is true while an alarm is raised
    door: str | None = None  # "strict", "fitted", "classic", "carried", or None for every sample
    deviation: str | None = None
    min_interval: int = 0  # ticks
    table: int | None = None  # of labels
    # For a report, the fields above describe its categories, and these its amounts.
    category_kind: str | None = None
    total_resolution: str = "1"
    percentage: bool = False
    by_time: bool = False
    entries: int = 0  # at most


@dataclass
class AdapterInfo:
    name: str
    role: str
    type: str
    counters: list[str]


@dataclass
class Description:
    gateway: str
    board: str
    plan: str  # a digest, the same for the same gateway file
    output: str
    tick_ns: int
    acks: bool
    channels: list[Channel]
    adapters: list[AdapterInfo] = field(default_factory=list)
    origin_ns: int | None = None  # a replay's UTC time at tick 0
    health: list[str] = field(default_factory=FIRST_HEALTH.copy)  # the numbers of a health report, in order
    spool: bool = False
    pace_ms: int = USUAL_PACE_MS  # between the host's requests for the time. A long `latency` raises it

    @property
    def tick(self) -> Fraction:
        return Fraction(self.tick_ns, 10**9)

    @property
    def pace_us(self) -> int:
        return 1000 * self.pace_ms

    @property
    def health_numbers(self) -> int:
        """The time has three. An adapter has four, its counters, and the lengths of two texts."""
        return 3 + len(self.health) + sum(6 + len(adapter.counters) for adapter in self.adapters)

    def to_json(self) -> str:
        content = asdict(self)
        if self.health == FIRST_HEALTH:
            del content["health"]
        if not self.spool:
            del content["spool"]
        if self.pace_ms == USUAL_PACE_MS:
            del content["pace_ms"]
        usual = asdict(Channel("", "", ""))
        content["channels"] = [
            {key: value for key, value in channel.items() if value != usual[key] or key in ("name", "asset", "point")}
            for channel in content["channels"]
        ]
        return json.dumps(content, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        content: dict[str, Any] = json.loads(text)
        content["channels"] = [from_known(Channel, channel) for channel in content["channels"]]
        content["adapters"] = [from_known(AdapterInfo, adapter) for adapter in content["adapters"]]
        return from_known(cls, content)

    def pack(self) -> bytes:
        return zlib.compress(self.to_json().encode(), 9)

    @classmethod
    def unpack(cls, packed: bytes) -> tuple[Self, bytes]:
        """Also gives the bytes that follow it."""
        inflater = zlib.decompressobj()
        return cls.from_json(inflater.decompress(packed, LARGEST_DESCRIPTION)), inflater.unused_data
