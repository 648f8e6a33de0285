"""Health reports and the board's log: what arrives whether or not there is data, and so must be bounded."""

import json
from dataclasses import asdict, dataclass, replace
from sqlite3 import Connection
from typing import Self

from swinggate_host.wire.description import Description
from swinggate_host.wire.frames import AdapterHealth, Health

RECENT_HEALTHS = 360  # all of these are kept, and of older ones, every 360th
OLD_HEALTHS = 720
MOST_LOG_LINES = 2000
LONGEST_LOG_LINE = 500


@dataclass(frozen=True)
class AdapterStatus(AdapterHealth):
    name: str
    role: str
    type: str

    @property
    def state(self) -> str:
        return "failed" if self.failed else "running" if self.running else "stopped"


@dataclass(frozen=True)
class Status:
    """A health report, with names. Counters run from the boot."""

    time_us: int
    uptime: float  # seconds
    reset_cause: int
    free_heap: int
    longest_pass_us: int
    queue_size: int
    queue_used: int
    dropped_frames: int
    rejected_commands: int
    rejected_frames: int  # by the collector, since it opened the port
    widened: int  # the deviations are this many times their configured size
    adapters: list[AdapterStatus]
    spool_size: int = 0
    spool_used: int = 0  # bytes that the host has yet to ack
    spool_age: int = 0  # seconds for which the board has run since the oldest of those

    @classmethod
    def of(
        cls, health: Health, description: Description, time_us: int, rejected_frames: int, last: Self | None
    ) -> Self:
        """An adapter that has raised since the `last` report has failed, even if it is between two failures now."""
        errors = [each.errors for each in (last or health).adapters]
        adapters = [
            replace(each, failed=each.failed or each.errors != before)
            for each, before in zip(health.adapters, errors, strict=True)
        ]
        return cls(
            time_us,
            float(health.ticks * description.tick),
            health.reset_cause,
            health.free_heap,
            health.longest_pass_us,
            health.queue_size,
            health.queue_used,
            health.dropped_frames,
            health.rejected_commands,
            rejected_frames,
            1 << min(health.level, 7),
            [
                AdapterStatus(**vars(adapter), name=info.name, role=info.role, type=info.type)
                for info, adapter in zip(description.adapters, adapters, strict=True)
            ],
            health.spool_size,
            health.spool_used,
            health.spool_age,
        )


def add_status(connection: Connection, gateway: str, boot: int, status: Status) -> None:
    last = connection.execute("SELECT max(number) FROM healths WHERE gateway = ?", (gateway,)).fetchone()[0]
    number = 0 if last is None else last + 1
    columns = asdict(status)
    columns["adapters"] = json.dumps(columns["adapters"], separators=(",", ":"))
    row = (gateway, number, boot, *columns.values())
    connection.execute(f"INSERT INTO healths VALUES ({', '.join('?' * len(row))})", row)
    aged = number - RECENT_HEALTHS
    if aged % RECENT_HEALTHS == 0:
        aged -= RECENT_HEALTHS * OLD_HEALTHS
    connection.execute("DELETE FROM healths WHERE gateway = ? AND number = ?", (gateway, aged))


def read_statuses(connection: Connection, gateway: str, most: int) -> list[Status]:
    """The latest so many, oldest first."""
    rows = connection.execute("SELECT * FROM healths WHERE gateway = ? ORDER BY number DESC LIMIT ?", (gateway, most))
    statuses = [Status(*row[3:]) for row in reversed(rows.fetchall())]
    return [replace(status, adapters=_adapters(str(status.adapters))) for status in statuses]


def _adapters(text: str) -> list[AdapterStatus]:
    return [AdapterStatus(**{"failed": False} | each) for each in json.loads(text)]


def add_log(connection: Connection, source: str, time_us: int, text: str) -> None:
    last = connection.execute("SELECT max(number) FROM log_lines WHERE source = ?", (source,)).fetchone()[0] or 0
    lines = [line.rstrip()[:LONGEST_LOG_LINE] for line in text.splitlines() if line.strip()][-MOST_LOG_LINES:]
    rows = [(source, number, time_us, line) for number, line in enumerate(lines, last + 1)]
    connection.executemany("INSERT INTO log_lines VALUES (?, ?, ?, ?)", rows)
    oldest = last + len(lines) - MOST_LOG_LINES
    connection.execute("DELETE FROM log_lines WHERE source = ? AND number <= ?", (source, oldest))
