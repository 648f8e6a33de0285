"""The collector, without ports or threads: give it bytes, call `step` often, and write what that returns."""

import sqlite3
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

from swinggate.outputs.protocol import ACK, ACK_SPOOL
from swinggate_common.errors import UserError
from swinggate_host.collector.control import Control
from swinggate_host.collector.roster import Roster, key_of
from swinggate_host.collector.session import BootLink, Clocks, Event, Observed, Session
from swinggate_host.collector.watch import Watch
from swinggate_host.store import database
from swinggate_host.store.clock import BEGINNING, SECOND
from swinggate_host.store.ledger import Ledger, running_hellos
from swinggate_host.store.notes import MOST_LOG_LINES, Status, add_log, add_status
from swinggate_host.wire.frames import Data, Health, Hello, Label, Log, Snapshot, Spooled
from swinggate_host.wire.payload import TICKS
from swinggate_host.wire.stream import frames_ahead

COMMIT_INTERVAL = 50_000  # gateways share a commit, unless one has a backlog
BACKLOG = 4  # frames
REQUEST_INTERVAL = 200_000
KEPT_THROUGH_FAILURE = 256  # events of a board that will resend
MOST_CLOSED = 256

Work = list[tuple[Session, BootLink]]


class Collector:
    """Owns the store until it is closed. `warn` hears each problem once."""

    def __init__(self, path: Path, clocks: Clocks | None = None, warn: Callable[[str], None] = lambda _: None) -> None:
        self.path = path
        self.clocks = clocks or Clocks()
        self.warn = warn
        database.check_format(path)
        if not path.resolve().parent.is_dir():
            raise UserError(f"cannot make {path}: there is no folder {path.parent}. Make it first.")
        self.lock = database.collector_lock(path)
        if not self.lock.take():
            raise UserError(f"another collector is using {path}. Stop it, or give it all the ports: `--port` repeats.")
        try:
            self.connection = database.connect_to_collect(path)
            self.roster = Roster(self.connection, warn)
        except BaseException:
            self.lock.release()
            raise
        self.watch = Watch(self.connection, self.clocks.monotonic_us())
        self.sessions: dict[str, Session] = {}  # by open port
        self.stored: Counter[str] = Counter()  # points by gateway, in this run
        self.lost: Counter[str] = Counter()
        self.failure = ""  # why commits fail, while they do
        self._closed: list[Session] = []  # with events still to commit
        self._offsets: dict[str, tuple[int, int]] = {}  # by gateway: the boot and the host's offset at its last sync
        self._outcomes: dict[int, str] = {}  # of requests, still to commit
        self._news: deque[tuple[str, int, str]] = deque(maxlen=MOST_LOG_LINES)  # for the log, likewise
        self._committed_at = self._retry_at = self._requests_at = self.clocks.monotonic_us() - SECOND
        self._failing_since: int | None = None
        self._problems: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It commits nothing, so to the store it is the same as being killed. Call `step(last=True)` first."""
        self.connection.close()
        self.lock.release()

    def connect(self, port: str, name: str | None = None) -> None:
        """`name` is that of a gateway that has proved who it is. No other is then heard on the port."""
        self.disconnect(port)
        try:
            hellos = tuple(running_hellos(self.connection))
        except sqlite3.DatabaseError:
            hellos = ()
        self.sessions[port] = Session(port, self.clocks, hellos)
        if name is not None:
            self.sessions[port].admit_only(name)

    def disconnect(self, port: str) -> None:
        if session := self.sessions.pop(port, None):
            session.close()
            self._problems.pop(port, None)
            self._closed = [*self._closed[-MOST_CLOSED:], session]

    def receive(self, port: str, received: bytes, at_us: int | None = None) -> None:
        """`at_us` is when they came, on the monotonic clock, if that was not just now."""
        self.sessions[port].receive(received, self.clocks.monotonic_us() if at_us is None else at_us)

    def step(self, last: bool = False) -> dict[str, bytes]:
        """Commits what has come, and returns the bytes to write to each port. With `last`, nothing is put off."""
        now = self.clocks.monotonic_us()
        if last or now >= self._retry_at:
            try:
                self._store(now, last)
            except sqlite3.DatabaseError as error:
                self._recover(error, now, last)
        for port, session in self.sessions.items():
            if session.problem and self._problems.get(port) != session.problem:
                self._problems[port] = session.problem
                self.warn(f"{port}: {session.problem}")
        return {port: outgoing for port, session in self.sessions.items() if (outgoing := session.poll())}

    def is_stored(self, link: BootLink, control: Control) -> bool:
        """Whether the control is done, and all that the board had queued by then is committed."""
        if not (health := control.health):
            return False
        ledger = self.roster.ledgers.get(key_of(link.hello))
        stored = ledger.next_sequence if ledger else None
        if health.spool_used:  # even earlier boots' files have been stored once a later frame has
            return stored is not None and frames_ahead(stored, max(1, health.next_sequence)) >= 0
        return not health.queue_used or frames_ahead(stored or 0, health.next_sequence) >= 0

    def _store(self, now: int, last: bool) -> None:
        sessions = [*self._closed, *self.sessions.values()]
        work: Work = []
        is_due = last or now - self._committed_at >= COMMIT_INTERVAL
        for session in sessions:
            for link in session.links:
                if not link.admitted and not link.refusal:
                    self.roster.judge(session, link, sessions, now)
                is_current = session.is_open and link is session.link
                if link.refusal:
                    link.events.clear()
                elif link.admitted and (last or not (is_current and link.is_holding(now))):
                    if link.events or key_of(link.hello) not in self.roster.ledgers:
                        work.append((session, link))
                        is_due |= len(link.events) >= BACKLOG
        if now - self._requests_at >= REQUEST_INTERVAL:
            self._requests_at = now
            self._serve_requests()
            links = [session.link for session in sessions if session.link and session.link.admitted]
            for name, change in self.watch.changes(links, now):
                self._news.append((name, self.clocks.utc_us(), f"collector: {name} {change}"))
                self.warn(f"{name} {change}")
        if not is_due:
            return
        if work or self._outcomes or self._news or any(session.stray_text for session in sessions):
            self._commit(sessions, work)
            self._committed_at = now
        self._closed.clear()
        for session in self.sessions.values():
            while len(session.links) > 1:
                session.links.popleft()

    def _commit(self, sessions: list[Session], work: Work) -> None:
        connection, utc_us = self.connection, self.clocks.utc_us()
        offsets = dict(self._offsets)
        connection.execute("BEGIN IMMEDIATE")
        ledgers = []
        for session, link in work:
            ledgers.append(ledger := self.roster.ledger(link, utc_us))
            drain = self.roster.drain(ledger, link.hello, session)
            for event in link.events:
                spool_fate = drain.follow(event)
                self._apply(event, ledger, spool_fate, offsets, utc_us)
            drain.save()
            ledger.reconcile(link.hello)
            ledger.save()
            heard_us = utc_us - (self.clocks.monotonic_us() - link.heard_at)
            connection.execute(
                "UPDATE boots SET port = ?, heard_us = ? WHERE id = ?", (session.port, heard_us, ledger.id)
            )
        for session in sessions:
            for text in session.stray_text:
                add_log(connection, session.links[0].name if session.links else session.port, utc_us, text)
        for news in self._news:
            add_log(connection, *news)
        connection.executemany("UPDATE requests SET outcome = ?2 WHERE id = ?1", self._outcomes.items())
        connection.execute("COMMIT")

        self._offsets = offsets
        self._outcomes.clear()
        self._news.clear()
        for session in sessions:
            session.stray_text.clear()
        for (session, link), ledger in zip(work, ledgers, strict=True):
            if link is session.link and link.acks:
                self._answer(session, link, ledger)
            link.events.clear()
            self.stored[link.name] += ledger.stored_points
            self.lost[link.name] += ledger.lost_points
            ledger.stored_points = ledger.lost_points = 0
            ledger.lacks_labels = False
        if self.failure:
            self.warn(f"{self.path} can be written again.")
        self.failure, self._failing_since = "", None

    def _answer(self, session: Session, link: BootLink, ledger: Ledger) -> None:
        """Acks the events that have just been committed, and asks for what they show to be missing."""
        session.wants_hello |= ledger.lacks_labels or ledger.needs_later_hello(link.hello)
        closed = [event for event in link.events if isinstance(event, Data) and not event.is_open]
        if closed and ledger.next_sequence is not None:
            session.send(ACK, ledger.next_sequence)
            session.has_missed |= frames_ahead(closed[-1].sequence, ledger.next_sequence) > 0
        if pieces := [event for event in link.events if isinstance(event, Spooled)]:
            reader = self.roster.drain(ledger, link.hello, session).reader
            session.send(ACK_SPOOL, reader.ack)
            session.has_missed |= pieces[-1].offset > reader.offset

    def _apply(
        self, event: Event, ledger: Ledger, spool_fate: int, offsets: dict[str, tuple[int, int]], utc_us: int
    ) -> None:
        name = ledger.description.gateway
        match event:
            case Data() | Snapshot():
                try:
                    rows = ledger.take(event, spool_fate) if isinstance(event, Data) else ledger.preview(event)
                except ValueError as error:  # a resend would be the same, and the next frame's counts show the loss
                    add_log(self.connection, name, utc_us, f"collector: {error}")
                    return
                if len(rows) and ledger.clock.is_guessed:
                    ledger.clock.guess(min(int(rows[:, TICKS].max()) * ledger.tick_us, -BEGINNING), utc_us)
            case Hello():
                ledger.greet(event, spool_fate)
            case Label():
                ledger.label(event)
            case Health():
                may_drop = event.dropped_frames or 4 * event.queue_used > 3 * event.queue_size
                ledger.undropped_to = -1 if may_drop else event.next_sequence
            case Status():
                add_status(self.connection, name, ledger.id, event)
                ledger.clock.guess(round(event.uptime * SECOND), event.time_us)
            case Observed(sync, offset_us):
                boot, before = offsets.get(name, (0, 0))
                add = ledger.clock.add if ledger.description.acks else ledger.clock.add_arrival
                if add(sync, offset_us - before if boot == ledger.id else None):
                    offsets[name] = ledger.id, offset_us
            case Log():
                add_log(self.connection, name, utc_us, event.text)

    def _recover(self, error: sqlite3.DatabaseError, now: int, last: bool) -> None:
        """Nothing was acked, so the boards still have it all."""
        if self.connection.in_transaction:
            self.connection.rollback()
            self.roster.ledgers.clear()
        elif not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            self.roster.ledgers.clear()  # SQLite has rolled back by itself
        if self._failing_since is None:
            self._failing_since = now
        failing = now - self._failing_since
        self._retry_at = now + min(SECOND, max(failing, COMMIT_INTERVAL))
        if (last or failing >= SECOND) and not self.failure:
            self.failure = str(error)
            self.warn(f"cannot write {self.path}: {error}. The boards keep their data while their queues last.")
        for session in self.sessions.values():
            for link in session.links:
                while link.acks and len(link.events) > KEPT_THROUGH_FAILURE:
                    link.events.popleft()

    def _serve_requests(self) -> None:
        """Runs what `control` has asked for through the store."""
        waiting = self.connection.execute(
            "SELECT id, gateway, action, adapter FROM requests WHERE outcome IS NULL AND expires_us > ? ORDER BY id",
            (self.clocks.utc_us(),),
        ).fetchall()
        wanted = {request for request, *_ in waiting} - self._outcomes.keys()
        links = [session.link for session in self.sessions.values() if session.link and session.link.admitted]
        begun = set()
        for link in links:
            link.controls = [control for control in link.controls if control.request in wanted or not control.request]
            for control in link.controls:
                begun.add(control.request)
                if control.request and control.health and (not control.kind or self.is_stored(link, control)):
                    self._outcomes[control.request] = control.failure
        for request, gateway, action, adapter in waiting:
            if request in wanted - begun:
                for link in [each for each in links if each.name == gateway][:1]:
                    try:
                        link.controls.append(Control(link.hello.description, action, adapter, request))
                    except (UserError, KeyError) as error:
                        self._outcomes[request] = str(error)
