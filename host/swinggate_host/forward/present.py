"""What each gateway reads now."""

from dataclasses import dataclass
from typing import Any

from swinggate_host.store import Store, StoredSignal
from swinggate_host.store.clock import FOREVER
from swinggate_host.store.reader import as_range
from swinggate_host.wire.description import Description

FEW_QUEUED = 512  # bytes, as a sound link has in flight
UNKNOWN = {"value": None, "text": None}


@dataclass
class Present:
    about: Description  # of its latest boot
    is_online: bool
    signals: list[StoredSignal]
    rows: list[dict[str, Any]]  # one for each signal or entry that has had any, with a store's columns


class PresentReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._names: list[Any] = []  # a count that rises with each new boot or category
        self._signals: list[StoredSignal] = []
        self._version: list[Any] = []
        self._last_rows: list[dict[str, Any]] = []

    def read(self) -> list[Present]:
        store = self._store
        with store.at_one_moment():
            names = store.query("SELECT max(id), (SELECT count(*) FROM categories) FROM boots")
            if names != self._names:
                self._names, self._signals = names, store.signals()
            latest = store.query(
                "SELECT gateway, description FROM boots WHERE id IN (SELECT max(id) FROM boots GROUP BY gateway)"
                " ORDER BY gateway"
            )
            if (version := store.query("PRAGMA data_version")) != self._version:
                tables = store.extract([gateway for gateway, _ in latest]).tables(FOREVER, FOREVER, neighbours=True)
                self._version, self._last_rows = version, [row for table in tables for row in table.to_dicts()]
            return [self._of(Description.from_json(description)) for _, description in latest]

    def _of(self, about: Description) -> Present:
        signals = [each for each in self._signals if each.gateway == about.gateway]
        last = {row["signal"]: row for row in self._last_rows if row["gateway"] == about.gateway}
        heard = self._store.query(
            "SELECT id, heard_us - patience_us FROM heard_boots JOIN running_boots USING (id, gateway)"
            " WHERE gateway = ? AND NOT is_quiet",
            about.gateway,
        )
        behind = [since for boot, since in heard if self._has_backlog(about.gateway, boot, since)]
        rows = []
        for signal in signals:
            for row in _rows_of(signal, last):
                if not heard:
                    row = row | {"quality": f"{row['quality']}|stale".removeprefix("good|")}
                elif behind and as_range(row["time"], None)[0] + (signal.period_us or 0) < max(behind):
                    row = row | UNKNOWN | {"quality": "backlog"}
                rows.append(row)
        return Present(about, bool(heard), signals, rows)

    def _has_backlog(self, gateway: str, boot: int, since: int) -> bool:
        """Frames come in order, so a recent point shows that none is waiting. So does a recent health report."""
        patience = "(SELECT patience_us FROM heard_boots WHERE id = ?2)"
        is_clear = f"""
            SELECT 1 FROM (SELECT * FROM healths WHERE gateway = ?1 ORDER BY number DESC LIMIT 1)
            WHERE time_us >= ?3 AND NOT spool_used AND queue_used <= ?4
            UNION ALL SELECT 1 FROM channels c CROSS JOIN timed_rows r
            ON r.id = (SELECT id FROM kept WHERE channel = c.id AND +id > 0 ORDER BY ticks DESC LIMIT 1)
            WHERE c.boot = ?2 AND r.time_us BETWEEN ?3 AND ?3 + 2 * {patience} LIMIT 1
        """
        return not self._store.query(is_clear, gateway, boot, since, FEW_QUEUED)


def _rows_of(signal: StoredSignal, last: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """A report gives a row for every category that it ever had, so that none is left at an earlier report's count."""
    if signal.kind != "report":
        return [last[signal.name]] if signal.name in last else []
    if marker := last.get(signal.name):
        absent = marker
    elif entry := next((last[name] for name in signal.entries if name in last), None):
        absent = entry | {"value": 0.0}
    else:
        return []
    return [
        last.get(name) or absent | {"signal": name, "point": name.removeprefix(f"{signal.asset}.")}
        for name in signal.entries
    ]
