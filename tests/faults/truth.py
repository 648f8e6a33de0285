"""What really happened in a run, and what users read of it: all that the checker may know.

Times in `seconds` are true ones, since the run began.
"""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

START_US = 1_800_000_000 * 10**6  # true UTC when a run begins
FLAGS = (  # by bit, as docs/protocol.md has them
    "bad suspect over_range under_range suspect_time bad_time flatline calculation_error"
    " silent missed stopped alarm_high alarm_low user"
).split()
NO_READING = {"silent", "missed", "stopped"}
EPSILON = 1e-6


class Broken(AssertionError):
    """A promise."""


def require(holds, promise, *evidence):
    if not holds:
        raise Broken("\n    ".join([promise, *map(str, evidence)]))


class Sample(NamedTuple):
    """As it reached a door or an output. A report's value is its amounts by category."""

    seconds: float
    ticks: int
    value: float | str | dict | None  # None is bad
    flags: frozenset
    step: float = 0  # of its value
    is_draft: bool = False  # a report as a snapshot showed it, part filled


@dataclass(eq=False)
class Track:
    """One signal in one boot: how the gateway file describes it, and its samples."""

    name: str
    kind: str  # or "report"
    unit: str
    step: bool
    wrap: float | None
    door: str | None
    deviation: float
    min_interval: int  # ticks
    rounded: bool  # the sensor's own number may be half a step from each sample
    samples: list[Sample] = field(default_factory=list, repr=False)
    counted: list | None = field(default=None, repr=False)  # the category of each reading, if a report counts those
    most_categories: int = 0
    in_percent: bool = False
    from_boot: bool = False  # a total that starts from 0

    @property
    def shape(self):
        """No line, window or column may mix two of these."""
        return self.kind, self.unit if self.kind == "number" else "", self.wrap


class Drop(NamedTuple):
    seconds: float
    sealed: float  # when the newest frame that it dropped was closed
    spare: int  # bytes that the queue had free afterwards, less the size of that frame
    pressed: float  # since when it had been over three quarters full


@dataclass
class SpoolFile:
    opened: float  # it has what the store lacked then
    saved: float  # up to this time
    fate: str = ""  # the reason, if some of it is lost


@dataclass(eq=False)
class Boot:
    id: int  # as the board names it
    began: float
    tick_us: int
    rate: float  # of its crystal
    tracks: dict[str, Track] = field(default_factory=dict, repr=False)
    read: dict[str, list[Sample]] = field(default_factory=dict, repr=False)  # what the inputs made, before any filter
    drops: list[Drop] = field(default_factory=list, repr=False)
    printed: list[str] = field(default_factory=list, repr=False)  # the lines of its text outputs
    fitted: dict[str, float] = field(default_factory=dict, repr=False)  # the deviations of such doors, by signal
    files: list[SpoolFile] = field(default_factory=list, repr=False)
    save_interval: float = inf  # if it has a spool
    has_lulls: bool = True
    ended: float = inf  # when its loop last ran
    ended_in_order: bool = False

    def seconds_at(self, ticks):
        return self.began + ticks * self.tick_us / 1e6 / self.rate


class Link(NamedTuple):
    acks: bool
    latency: float
    snapshot_interval: float
    most_widening: int
    widens_unfaulted: bool  # by another output, which no host hears, or by a burst that fills the queue


class Said(NamedTuple):
    """By a sensor."""

    seconds: float
    value: float | str | None
    must_be_good: bool  # nothing in the gateway file rules it out


@dataclass
class Export:
    options: dict  # of `read`
    rows: list[dict]


@dataclass
class Readout:
    """The store at one moment, by each way out. Those that were not taken are None."""

    seconds: float
    views: dict[str, list[dict]]
    plain: list[dict]
    exports: list[Export]
    report: dict | None = None
    forwarded: list[dict] | None = None  # in all, up to then


@dataclass
class Truth:
    link: Link
    boots: list[Boot] = field(default_factory=list)
    said: dict[str, list[Said]] = field(default_factory=dict)
    spells: list = field(default_factory=list)  # (start, end) of each time that data could not flow freely
    absences: list = field(default_factory=list)  # and of each that the collector had another store
    upsets: list = field(default_factory=list)  # and of each that the inputs could not be read in time
    stalls: list = field(default_factory=list)  # and of each that the loop hardly ran
    connections: list = field(default_factory=list)  # when the collector opened the port, and so needed a hello
    host_offsets_us: list = field(default_factory=lambda: [0])  # each error that the host's clock has had
    readouts: list[Readout] = field(default_factory=list)  # the last is of the finished store
