"""What really happened in a run: all that the checker may know besides the store."""

from dataclasses import dataclass, field
from random import Random

START_US = 1_800_000_000 * 10**6  # true UTC when a run begins
DEVIATION = 1
MAX_WIDEN = 16
LIMIT = 100_000  # a number further from 0 is bad
MAX_LABELS = 8
MAX_CATEGORIES = 5
FLUSH_SIZE = 15
TIMEOUT = 2.5
LATENCY = 1
SNAPSHOT_INTERVAL = 2


@dataclass(frozen=True)
class Setup:
    """The ways in which the gateways under test differ."""

    line: str  # "pico" or "esp32" for that board's console; "uart"; or "one way"
    door: str
    queue: int
    widen: bool
    tick_us: int
    max_interval: int | None

    @classmethod
    def of(cls, seed):
        choice = Random(f"setup {seed}").choice
        return cls(
            choice(("pico",) * 5 + ("esp32",) * 3 + ("uart", "one way")),
            choice(("strict", "fitted")),
            choice((512, 512, 16384)),
            choice((False, True)),
            choice((1, 1000)),  # at 1 us, the board's tick wraps every 9 minutes
            choice((None, 3)),
        )


@dataclass
class Truth:
    """Times are true seconds since the run began."""

    setup: Setup
    samples: list = field(default_factory=list)  # (seconds, boot, board_us, values or None)
    ends: dict = field(default_factory=dict)  # by boot, unless it still runs: when its loop last ran
    spells: list = field(default_factory=list)  # (start, end) of each time that data could not flow freely
    raises: list = field(default_factory=list)  # (seconds, the adapter's type)
    host_offsets_us: list = field(default_factory=lambda: [0])  # each error that the host's clock has had
