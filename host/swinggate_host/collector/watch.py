"""Notices a gateway going quiet or coming back, and an adapter failing or recovering, and a backlog."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from swinggate_common.units import describe_duration
from swinggate_host.collector.display import failures, spool_fill
from swinggate_host.collector.session import BootLink
from swinggate_host.store.clock import SECOND


class Watch:
    """Its times are monotonic. A gateway that the store knows counts as heard when the watch began."""

    def __init__(self, connection: Connection, now: int) -> None:
        self._connection = connection
        self._began = now
        self._heard_at: dict[str, int] = {}
        self._quiet: dict[str, int] = {}  # since when
        self._backlogs: dict[str, int] = {}  # the bytes last told of
        self._failed: dict[int, set[str]] = {}  # the adapters, by the seed of their link

    def is_quiet(self, gateway: str) -> bool:
        return gateway in self._quiet

    def changes(self, links: Iterable[BootLink], now: int) -> Iterator[tuple[str, str]]:
        """A gateway, and what has happened to it since the last call."""
        patiences = self._connection.execute("SELECT gateway, max(patience_us) FROM heard_boots GROUP BY 1").fetchall()
        for link in links:
            self._heard_at[link.name] = max(link.heard_at, self._heard_at.get(link.name, link.heard_at))
            yield from ((link.name, change) for change in (*self._adapter_changes(link), *self._progress(link)))
        for name, patience in patiences:
            heard_at = self._heard_at.get(name, self._began)
            if now - heard_at > patience and name not in self._quiet:
                self._quiet[name] = heard_at
                yield name, f"has gone quiet: nothing for {_lasting(now - heard_at)}. Check its power and its link."
            elif heard_at > self._quiet.get(name, heard_at):
                yield name, f"is back, after {_lasting(heard_at - self._quiet.pop(name))}."

    def _progress(self, link: BootLink) -> Iterator[str]:
        """Of a backlog: when it is first seen, each time that it has halved, and when it is gone."""
        if status := link.status:
            told = self._backlogs.get(link.name, 0)
            if told and not status.spool_used:
                del self._backlogs[link.name]
                yield "has sent all of its spool."
            elif status.spool_used and (not told or 2 * status.spool_used <= told):
                self._backlogs[link.name] = status.spool_used
                yield f"is sending its spool: {spool_fill(status)}."

    def _adapter_changes(self, link: BootLink) -> Iterator[str]:
        if link.status:
            before, failed = self._failed.pop(link.hello.seed, set()), failures(link.status)
            yield from (
                f"has a failed adapter, {name}: {error}" for name, error in failed.items() if name not in before
            )
            yield from (f"has its adapter {name} back." for name in sorted(before - failed.keys()))
            if failed:
                self._failed[link.hello.seed] = set(failed)


def _lasting(microseconds: int) -> str:
    return describe_duration(microseconds / SECOND)
