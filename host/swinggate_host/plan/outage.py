"""How long an outage a link's spool covers, and what an endless one does to the flash."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from swinggate.outputs.spool import MOST_DEBT, REST, SAVE_BYTES
from swinggate.outputs.spool_files import BLOCK, file_size, size_within
from swinggate_common.units import describe_duration
from swinggate_host.adapters.link import SAVED_BY
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import PlannedOutput

YEAR = 365.25 * 86400
ERASES_BORNE = 100_000
OTHER_FILES = 24 * BLOCK  # a release, and littlefs' own blocks
# What a channel adds, in bytes: to a hello and a snapshot, and to each frame that it has a point in.
HELLO_BYTES, CHANNEL_BYTES, RESTART_BYTES = 400, 55, 11


@dataclass(frozen=True)
class Cover:
    spool_bytes: int
    held_bytes: int  # of frames
    seconds: float
    flash_years: float  # of outage
    unslowed_seconds: float | None  # how long it can save at this rate, if that would not last ten years

    def facts(self) -> dict[str, Any]:
        """As `--json` gives them."""
        return {
            "outage_seconds": round(self.seconds, 3),
            "spool_bytes": self.spool_bytes,
            "flash_years": round(self.flash_years, 1),
            "unslowed_seconds": self.unslowed_seconds and round(self.unslowed_seconds),
        }


def describe_cover(facts: dict[str, Any]) -> str:
    life = f"The flash would bear {facts['flash_years']:,.0f} years of outage."
    if unslowed := facts["unslowed_seconds"]:
        life = f"After {describe_duration(unslowed)} of outage it saves less, so that the flash lasts ten years."
    outage = describe_duration(facts["outage_seconds"])
    return f"spool of {facts['spool_bytes'] // 1024:,} KB covers an outage of {outage}. {life}"


def spool_size(builder: Builder, stream: PlannedOutput) -> int:
    """On a board with no other files."""
    return size_within(builder.board.flash - OTHER_FILES, stream.spool.wanted) if stream.spool else 0


def cover(builder: Builder, stream: PlannedOutput, bytes_per_second: float) -> Cover | None:
    """For frames that come at this rate. None if there is no spool, or nothing comes."""
    if not (stream.spool and (size := spool_size(builder, stream)) and bytes_per_second):
        return None
    repeated = HELLO_BYTES + CHANNEL_BYTES * len(stream.channels) + stream.frame_size // 2
    held = int((size - 2 * BLOCK) * max(0.1, 1 - repeated / file_size(size)))
    saves = max(1 / float(SAVED_BY * stream.spool.save_interval), 2 * bytes_per_second / stream.queue)
    wear = (saves * SAVE_BYTES + bytes_per_second) / (builder.board.flash - OTHER_FILES)  # erases a second, of each
    excess = wear * REST / 10 - 1
    unslowed = MOST_DEBT / 10 / excess if excess > 0 else None
    years = ERASES_BORNE * (REST / 10 if unslowed else 1 / wear) / YEAR
    return Cover(size, held, held / bytes_per_second, years, unslowed)


def live_bytes(replayed: int, points: Sequence[int], frame_size: int) -> float:
    """A replay sends long runs of one channel. A board's frames each restart every channel that has a point in them.

    `points` are each channel's.
    """
    live = float(replayed)
    for _ in range(10):
        frames = live / frame_size
        live = replayed + RESTART_BYTES * max(0, sum(min(frames, count) for count in points) - frames)
    return live
