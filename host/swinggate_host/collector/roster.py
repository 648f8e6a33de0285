"""Decides whose data goes under a gateway's name, and finds its place in the store."""

from collections.abc import Callable, Sequence
from sqlite3 import Connection

from swinggate_host.collector.drain import Drain
from swinggate_host.collector.session import PATIENCE, BootLink, Session
from swinggate_host.store.clock import SECOND, Sync
from swinggate_host.store.ledger import Ledger
from swinggate_host.store.lineage import StoredBoot
from swinggate_host.store.notes import add_log
from swinggate_host.wire.frames import Hello

Key = tuple[str, bytes, int, int]  # gateway, board, boot, seed


def key_of(hello: Hello) -> Key:
    return hello.description.gateway, hello.unique_id, hello.boot, hello.seed


def _is_same_boot(one: Hello, other: Hello) -> bool:
    return key_of(one)[:3] == key_of(other)[:3]


class Roster:
    def __init__(self, connection: Connection, warn: Callable[[str], None]) -> None:
        self.connection = connection
        self.warn = warn
        self.ledgers: dict[Key, Ledger] = {}  # of running boots; cleared by a rollback
        self._drains: dict[Key, Drain] = {}
        self.impostors: dict[tuple[object, ...], str] = {}  # each one's refusal

    def judge(self, session: Session, link: BootLink, sessions: Sequence[Session], now: int) -> None:
        """Admits the link, refuses it, or leaves it to wait until it is plain which is right."""
        if link.heard_at < link.since:
            return  # it lost the name by its silence
        key = key_of(link.hello)
        refusal = self.impostors.get(key[:2]) or self.impostors.get(key) or self._shares_signals(link.hello)
        if refusal:
            link.refusal = refusal
            self.warn(f"{session.port}: {refusal}")
            return
        stored = self._stored(key)
        seeds, seed = session.admitted_seeds, link.hello.seed  # the store may lag these
        if seed in seeds:
            has_ended = seed != seeds[-1]  # another boot has been admitted since
        else:
            has_ended = bool(stored and stored.ended)
        if has_ended and link.answered_at <= link.since + (0 if link.acks else PATIENCE):
            return  # its boot has ended, so these may be stale bytes
        others = [(each, each.link) for each in sessions if each is not session and each.is_open]
        holders = [
            (other, theirs)
            for other, theirs in others
            if theirs and theirs.admitted and theirs.name == link.name and not _is_same_boot(theirs.hello, link.hello)
        ]
        for other, holder in holders:
            if holder.heard_at > link.since + SECOND // 4:
                self._refuse(session, link, other, holder)
                return
            other.prompt()
        if any(now - link.since < (PATIENCE if holder.acks else 2 * holder.pace_us) for _, holder in holders):
            return
        if not stored and now - link.since < PATIENCE and self._has_running_boot(link.name):
            # The board that has the name in the store may be about to speak on another port.
            for other, theirs in others:
                if theirs is None and now - other.opened_at < PATIENCE:
                    return
                if theirs and theirs.name == link.name and not theirs.admitted and self._stored(key_of(theirs.hello)):
                    return
        for _, holder in holders:
            holder.admitted, holder.since = False, now
        link.admitted = True
        if not seeds or seeds[-1] != seed:
            seeds.append(seed)

    def ledger(self, link: BootLink, utc_us: int) -> Ledger:
        """Call it in a transaction."""
        hello, key = link.hello, key_of(link.hello)
        if key in self.ledgers:
            return self.ledgers[key]
        self._end_other_boots(hello, utc_us)
        if stored := self._stored(key):
            ledger = Ledger(self.connection, stored.id)
            ledger.resume()
            ledger.stop_awaiting()
        else:
            ledger = Ledger.create(self.connection, hello, collected=True)
            if (origin_ns := hello.description.origin_ns) is not None:
                ledger.clock.add(Sync(0, origin_ns // 1000, 0), None)
            ledger.clock.guess(0, utc_us)
        self.ledgers[key] = ledger
        return ledger

    def drain(self, ledger: Ledger, hello: Hello, session: Session) -> Drain:
        """Of a live boot, whose ledger this is."""
        key = key_of(hello)
        if key not in self._drains or self._drains[key].live is not ledger:
            self._drains = {at: each for at, each in self._drains.items() if at in self.ledgers}
            self._drains[key] = Drain(ledger, hello, session.deframer.gateway)
        return self._drains[key]

    def _end_other_boots(self, hello: Hello, utc_us: int) -> None:
        """Those of the same board wait, if its spool may hold more of them."""
        name, board, boot, _ = key_of(hello)
        for earlier, earlier_board in self.connection.execute(
            "SELECT id, unique_id FROM boots WHERE gateway = ? AND NOT ended AND (unique_id != ? OR boot != ?)",
            (name, board, boot),
        ).fetchall():
            loaded = next((self.ledgers.pop(at) for at, each in list(self.ledgers.items()) if each.id == earlier), None)
            ledger = loaded or Ledger(self.connection, earlier)
            ledger.await_rest() if earlier_board == board and hello.spooled else ledger.end()
            if earlier_board != board:
                change = f"board {board.hex()} takes the name {name!r} from board {earlier_board.hex()}"
                add_log(self.connection, name, utc_us, f"collector: {change}")
                self.warn(f"{change}. If both are in use, give each its own name.")

    def _refuse(self, session: Session, link: BootLink, other: Session, holder: BootLink) -> None:
        link.refusal = (
            f"two boards are named {link.name!r}, on {other.port} and on {session.port}. Only the first is collected."
            " Change `name` in the other's gateway file, and deploy it again."
        )
        key = key_of(link.hello)
        self.impostors[key if holder.hello.unique_id == link.hello.unique_id else key[:2]] = link.refusal
        self.warn(link.refusal)

    def _stored(self, key: Key) -> StoredBoot | None:
        found = self.connection.execute(
            "SELECT id, boot, seed, ended, runtime FROM boots"
            " WHERE gateway = ? AND unique_id = ? AND boot = ? AND seed = ? AND collected",
            key,
        ).fetchone()
        return StoredBoot(*found) if found else None

    def _has_running_boot(self, name: str) -> bool:
        return bool(self.connection.execute("SELECT 1 FROM boots WHERE gateway = ? AND NOT ended", (name,)).fetchone())

    def _shares_signals(self, hello: Hello) -> str:
        """A second output of one board would store their common signals twice."""
        theirs = self.connection.execute(
            "SELECT name FROM channels c JOIN boots b ON b.id = c.boot"
            " WHERE gateway = ? AND unique_id = ? AND b.boot = ? AND seed != ? AND collected",
            key_of(hello),
        )
        shared = {name for (name,) in theirs} & {each.name for each in hello.description.channels}
        if not shared:
            return ""
        about = hello.description
        return (
            f"this store already gets {min(shared)!r} from another output of {about.gateway!r}."
            f" Collect the output {about.output!r} into a store of its own."
        )
