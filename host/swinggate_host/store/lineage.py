"""The boots of one board, while its spool is being emptied: their order in the store, and their times.

Readers take the order of ids for the order of boots. The live boot is heard first, and gets an id. So when the spool
shows a boot that the store never heard, those after it move to new ids. They have no final rows yet.
"""

from typing import NamedTuple

from swinggate.maths.integers import SMALL
from swinggate.quality import BAD_TIME
from swinggate_host.store.boot_writer import TAIL_BITS
from swinggate_host.store.clock import SECOND, Moment, moment_at, read_pieces
from swinggate_host.store.ledger import Ledger
from swinggate_host.wire.frames import Hello

RUNTIME_US = SECOND // 10


class StoredBoot(NamedTuple):
    id: int
    boot: int  # the board's own number, which rises, and wraps at SMALL
    seed: int
    ended: int
    runtime: int


def move_last(ledger: Ledger) -> None:
    """Gives a boot and its channels ids after all the others."""
    ledger.save()
    execute = ledger.connection.execute
    boot, first = execute("SELECT (SELECT max(id) + 1 FROM boots), (SELECT max(id) + 1 FROM channels)").fetchone()
    move, own = (first - ledger.writer.first_channel, *ledger.writer.channels), "BETWEEN ?2 AND ?3"
    for table in ("categories", "time_steps"):
        execute(f"UPDATE {table} SET channel = channel + ?1 WHERE channel {own}", move)
    execute(
        f"UPDATE kept SET channel = channel + ?1, id = id - (id < 0) * (?1 << {TAIL_BITS}) WHERE channel {own}", move
    )
    execute(f"UPDATE channels SET id = id + ?1 WHERE id {own}", move)
    for table in ("channels", "labels", "syncs", "clock", "healths"):
        execute(f"UPDATE {table} SET boot = ? WHERE boot = ?", (boot, ledger.id))
    execute("UPDATE boots SET id = ? WHERE id = ?", (boot, ledger.id))
    ledger.id = ledger.clock.boot = boot
    ledger.writer.first_channel = first


class Lineage:
    def __init__(self, live: Ledger, hello: Hello) -> None:
        self.connection = live.connection
        self.live = live
        self.hello = hello
        self._names = {hello.description.gateway}  # under which earlier boots may be waiting

    def ledger_of(self, hello: Hello) -> Ledger:
        """An earlier boot's. Those before it have now sent all that they will."""
        self._names.add(hello.description.gateway)
        boots = self._boots(hello)
        own = next((each for each in boots if (each.boot, each.seed) == (hello.boot, hello.seed)), None)
        after = [each for each in boots if 0 < self._age(hello.boot) - self._age(each.boot) and each is not own]
        before = [each for each in boots if each not in after and each.boot != hello.boot]
        for each in before:
            if not each.ended:
                Ledger(self.connection, each.id).end()
        ledger = Ledger(self.connection, own.id) if own else Ledger.create(self.connection, hello, collected=True)
        if not ledger.ended:
            ledger.await_rest()
            self._date(ledger, own.runtime if own else hello.runtime, before[-1] if before else None, after)
        for each in () if own else after:
            if not each.ended:
                move_last(self.live if each.id == self.live.id else Ledger(self.connection, each.id))
        return ledger

    def end_earlier(self) -> None:
        while self._names:
            for (boot,) in self.connection.execute(
                "SELECT id FROM boots WHERE gateway = ? AND NOT ended AND collected AND unique_id = ? AND boot != ?",
                (self._names.pop(), self.hello.unique_id, self.hello.boot),
            ).fetchall():
                Ledger(self.connection, boot).end()

    def _age(self, boot: int) -> int:
        return (self.hello.boot - boot) % SMALL

    def _boots(self, hello: Hello) -> list[StoredBoot]:
        rows = self.connection.execute(
            "SELECT id, boot, seed, ended, runtime FROM boots WHERE unique_id = ? AND collected"
            " AND (gateway = ? OR id = ?) ORDER BY id",
            (hello.unique_id, hello.description.gateway, self.live.id),
        )
        return [StoredBoot(*row) for row in rows]

    def _date(self, ledger: Ledger, runtime: int, before: StoredBoot | None, after: list[StoredBoot]) -> None:
        """It began after the last that is known of the boot before, and left time for all up to the next synced one."""
        starts = ((each, moment_at(read_pieces(self.connection, each.id), 0)) for each in after if not each.ended)
        following, start = next(((each, start) for each, start in starts if start.error_us is not None), (None, None))
        if following and start:
            running_us = ((following.runtime - runtime) & SMALL) * RUNTIME_US
            if ledger.next_sequence is not None:  # it was heard, and when its frames came dates it far better
                ledger.clock.guess(running_us, start.utc_us)
            elif ledger.clock.is_guessed:
                ledger.time_flags = BAD_TIME
                ledger.clock.place(before and self._last_moment(before, runtime), running_us, start)
            ledger.clock.end_by(running_us, start)

    def _last_moment(self, boot: StoredBoot, next_runtime: int) -> Moment:
        """Of its last row. A filter can date a row ahead, so the error goes back to when it surely still ran."""
        last_row_us, last_sync_us = self.connection.execute(
            "SELECT max((SELECT max(ticks) FROM kept WHERE channel = c.id)) * tick_us,"
            " (SELECT max(board_us) FROM syncs WHERE boot = b.id)"
            " FROM channels c JOIN boots b ON b.id = c.boot WHERE b.id = ?",
            (boot.id,),
        ).fetchone()
        surely_us = max(last_sync_us, (next_runtime - boot.runtime) * RUNTIME_US)
        board_us = min(last_row_us or 0, surely_us + Ledger(self.connection, boot.id).clock.lead)
        utc_us, error_us = moment_at(read_pieces(self.connection, boot.id), board_us)
        return Moment(utc_us, None if error_us is None else error_us + max(0, board_us - surely_us))
