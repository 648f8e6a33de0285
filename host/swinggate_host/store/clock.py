"""Derives UTC from a boot's clock syncs, as straight pieces that only rise. docs/store.md gives the rules."""

from collections.abc import Sequence
from itertools import pairwise
from sqlite3 import Connection
from typing import NamedTuple

SECOND = 10**6
DRIFT = 200.1e-6  # the most that a board's clock is taken to be off: one 200 ppm slow loses 200.04 of its own
SMALLEST_STEP = SECOND
SETTLED = 3600 * SECOND  # a host's clock that ran this long without a step is believed
BASELINE = 600 * SECOND  # to measure drift over
MOST_SYNCS = 2048  # of a boot
RECENT_SYNCS = 128  # these are never thinned
LATE = SECOND // 8  # for a report on a one-way line
LONGEST_HOLDUP = 60 * SECOND
FOREVER = 2**62
BEGINNING = -FOREVER


class Sync(NamedTuple):
    board_us: int
    utc_us: int
    error_us: int | None  # None for a guess from when a frame arrived
    step_us: int = 0  # how far the host's clock was set since the sync before
    stray_us: int = 0  # how far the board's clock can have left the straight line from the sync before


class Piece(NamedTuple):
    """From `from_us` until the next piece: `utc_us + int((t - board_us) * rate)`."""

    from_us: int
    board_us: int
    utc_us: int
    rate: float
    error_us: int | None
    error_rate: float  # more error for each microsecond from `board_us`


class Moment(NamedTuple):
    utc_us: int
    error_us: int | None


def moment_at(pieces: Sequence[Piece], board_us: int) -> Moment:
    piece = next(piece for piece in reversed(pieces) if piece.from_us <= board_us)
    away = board_us - piece.board_us
    error = None if piece.error_us is None else piece.error_us + round(abs(away) * piece.error_rate)
    return Moment(piece.utc_us + int(away * piece.rate), error)


def lead_for(pace_us: int) -> int:
    """A sync fixes the time this far ahead. The next comes sooner, so a point's time is settled before it is stored."""
    return pace_us * 3 // 2


def fit(syncs: Sequence[Sync], lead: int) -> list[Piece]:
    knots = _rising(_across_steps(syncs))
    first, last = knots[0], knots[-1]
    rate = _early_rate(syncs)
    lead_error = round(lead * DRIFT)

    def error(*ends: Sync, stray: int = 0) -> int | None:
        return None if first.error_us is None else max(end.error_us or 0 for end in ends) + stray + lead_error

    def piece(knot: Sync, rate: float, error_us: int | None, error_rate: float = 0) -> Piece:
        return Piece(knot.board_us + lead, knot.board_us + lead, knot.utc_us + lead, rate, error_us, error_rate)

    pieces = [
        Piece(BEGINNING, first.board_us, first.utc_us, rate, error(first), DRIFT + abs(rate - 1)),
        Piece(first.board_us, first.board_us, first.utc_us, 1.0, error(first), 0),
    ]
    for start, end in pairwise(knots):
        rate = (end.utc_us - start.utc_us) / (end.board_us - start.board_us)
        pieces.append(piece(start, rate, error(start, end, stray=end.stray_us + _misfit(start, end))))
    return [*pieces, piece(last, 1.0, error(last), DRIFT)]


def _misfit(start: Sync, end: Sync) -> int:
    """How far the two clocks disagree, beyond what drift and the syncs' errors explain."""
    span = end.board_us - start.board_us
    excuse = round(span * DRIFT) + (start.error_us or 0) + (end.error_us or 0)
    return max(0, abs(end.utc_us - start.utc_us - span) - excuse)


def _across_steps(syncs: Sequence[Sync]) -> list[Sync]:
    """A stretch between steps moves to the later clock if it was brief, or now lies wholly in the future."""
    moved: list[Sync] = []
    shift, end = 0, len(syncs)
    for start in reversed([at for at, sync in enumerate(syncs) if sync.step_us or not at]):
        stretch = syncs[start:end]
        lasted = stretch[-1].board_us - stretch[0].board_us
        if abs(shift) < SMALLEST_STEP or lasted >= max(SETTLED, -shift):
            shift = 0
        moved[:0] = [_shifted(sync, shift) for sync in stretch] if shift else stretch
        shift, end = shift + stretch[0].step_us, start
    return moved


def _shifted(sync: Sync, shift: int) -> Sync:
    """Either clock may have been the right one, so the error covers both."""
    return sync._replace(utc_us=sync.utc_us + shift, error_us=(sync.error_us or 0) + abs(shift))


def _rising(syncs: list[Sync]) -> list[Sync]:
    """After a step back, time runs at half speed until the host's clock catches up."""
    knots = syncs[:1]
    behind = False
    for sync in syncs[1:]:
        floor = knots[-1].utc_us + (sync.board_us - knots[-1].board_us) // 2
        behind = sync.utc_us < floor and (behind or sync.step_us < 0 or sync.utc_us <= knots[-1].utc_us)
        knots.append(_shifted(sync, floor - sync.utc_us) if behind else sync)
    return knots


def _early_rate(syncs: Sequence[Sync]) -> float:
    """The drift before the first sync is taken to be that just after it, once that can be measured."""
    first, stepped = syncs[0], 0
    for sync in syncs[1:]:
        stepped += sync.step_us
        span = sync.board_us - first.board_us
        if span >= BASELINE and (first.error_us or 0) + (sync.error_us or 0) < span * DRIFT / 4:
            rate = (sync.utc_us - stepped - first.utc_us) / span
            return rate if abs(rate - 1) < 2 * DRIFT else 1.0
    return 1.0


def thinned(syncs: Sequence[Sync]) -> list[Sync]:
    """Drops a quarter: those whose loss does least harm. What each knew goes into the next one's `stray_us`."""
    strays = []
    for at in range(1, len(syncs) - RECENT_SYNCS, 2):
        before, sync, after = syncs[at - 1 : at + 2]
        span = after.board_us - before.board_us
        line = before.utc_us + (after.utc_us - before.utc_us) * (sync.board_us - before.board_us) // span
        excess = max(0, (sync.error_us or 0) - min(before.error_us or 0, after.error_us or 0))
        stray = max(sync.stray_us, after.stray_us) + abs(line - sync.utc_us) + excess
        if sync.step_us or after.step_us:
            strays.append((True, stray + abs(sync.step_us) + abs(after.step_us), at))
        else:
            strays.append((False, stray, at))
    dropped = {at: stray for _, stray, at in sorted(strays)[: len(syncs) // 4]}
    return [
        sync._replace(stray_us=dropped[at - 1], step_us=sync.step_us + syncs[at - 1].step_us)
        if at - 1 in dropped
        else sync
        for at, sync in enumerate(syncs)
        if at not in dropped
    ]


def read_pieces(connection: Connection, boot: int) -> list[Piece]:
    return [Piece(*row[1:]) for row in connection.execute("SELECT * FROM clock WHERE boot = ? ORDER BY 2", (boot,))]


def write_pieces(connection: Connection, boot: int, pieces: Sequence[Piece]) -> None:
    """They replace all from the first of them on."""
    connection.execute("DELETE FROM clock WHERE boot = ? AND from_us >= ?", (boot, pieces[0].from_us))
    connection.executemany("INSERT INTO clock VALUES (?, ?, ?, ?, ?, ?, ?)", [(boot, *piece) for piece in pieces])


class BootClock:
    """Keeps one boot's syncs, and its pieces in step with them."""

    def __init__(self, connection: Connection, boot: int, pace_us: int) -> None:
        self.connection = connection
        self.boot = boot
        self.lead = lead_for(pace_us)
        rows = connection.execute("SELECT * FROM syncs WHERE boot = ? ORDER BY board_us", (boot,))
        self.syncs = [Sync(*row[1:]) for row in rows]
        self.is_plain = False  # the last piece starts from the last sync as it was read

    @property
    def is_guessed(self) -> bool:
        return not self.syncs or self.syncs[0].error_us is None

    def guess(self, board_us: int, utc_us: int) -> None:
        """For a boot with no sync: the board's clock had reached this by then. The tightest such bound stands."""
        if self.is_guessed and (not self.syncs or utc_us - board_us < self.syncs[0].utc_us - self.syncs[0].board_us):
            self._rewrite([Sync(board_us, utc_us, None)])

    def place(self, earliest: Moment | None, running_us: int, following: Moment) -> None:
        """For a boot that has ended with no sync. From its start to `following`, the board ran for `running_us`.

        The time without power lies somewhere between, so the middle is the least wrong. With nothing known before,
        any time since 1970 is possible, and the latest is the most likely.
        """
        drift = round(running_us * DRIFT) + SECOND  # and the rounding of runtimes
        latest = following.utc_us - running_us
        low = 0 if earliest is None or earliest.error_us is None else earliest.utc_us - earliest.error_us
        start = latest - drift if earliest is None else max(earliest.utc_us, (low + latest) // 2)
        high = latest + drift + (following.error_us or 0)
        self._rewrite([Sync(0, start, max(start - low, abs(high - start)))])

    def end_by(self, running_us: int, following: Moment) -> None:
        """A fast crystal must not carry a long outage past the start of a later boot."""
        last = read_pieces(self.connection, self.boot)[-1]
        if last.rate == 1 and (span := running_us - last.board_us) > SECOND:
            rate = max((following.utc_us - last.utc_us) / span, 1 - DRIFT)
            if rate < 1:
                self._fit([last._replace(rate=rate, error_rate=DRIFT + 1 - rate)])

    def add(self, sync: Sync, host_step_us: int | None) -> bool:
        """Returns whether it was kept.

        `host_step_us` is how far the host's clock was set since the last one kept, if the collector was there to see.
        """
        if self.is_guessed:
            self._rewrite([sync])
            return True
        last = self.syncs[-1]
        span = sync.board_us - last.board_us
        if span < SECOND:
            return False
        misfit, step = _misfit(last, sync), sync.utc_us - last.utc_us - span
        if misfit < SMALLEST_STEP:
            step = 0
        elif host_step_us is not None:
            # Without both witnesses, it is the board that runs slow, as an emulator does, or the host that slept.
            step = host_step_us if abs(host_step_us) >= SMALLEST_STEP else 0
        sync = sync._replace(step_us=step, stray_us=round(span * DRIFT / 2))
        if len(self.syncs) >= MOST_SYNCS:
            self._rewrite([*thinned(self.syncs), sync])
            return True
        self.syncs.append(sync)
        self.connection.execute("INSERT INTO syncs VALUES (?, ?, ?, ?, ?, ?)", (self.boot, *sync))
        if self.is_plain and not step and len(self.syncs) > RECENT_SYNCS:
            self._fit(fit([last._replace(step_us=0), sync], self.lead)[2:])
        else:
            self._fit(fit(self.syncs, self.lead))
        return True

    def add_arrival(self, sync: Sync, host_step_us: int | None) -> bool:
        """As `add`, for a report on a one-way line. One that was held up is late, and none is ever early."""
        if not self.is_guessed and (span := sync.board_us - self.syncs[-1].board_us) >= SECOND:
            last, slack = self.syncs[-1], LATE + round(span * DRIFT)
            late = sync.utc_us - (host_step_us or 0) - last.utc_us - span
            if late > slack:
                if span < LONGEST_HOLDUP:
                    return False
                sync = sync._replace(error_us=(sync.error_us or 0) + late)
            elif late < -slack:  # so the last was held up
                self._rewrite([*self.syncs[:-1], sync._replace(step_us=last.step_us + (host_step_us or 0))])
                return True
        return self.add(sync, host_step_us)

    def _rewrite(self, syncs: list[Sync]) -> None:
        self.syncs = syncs
        self.connection.execute("DELETE FROM syncs WHERE boot = ?", (self.boot,))
        self.connection.executemany("INSERT INTO syncs VALUES (?, ?, ?, ?, ?, ?)", [(self.boot, *s) for s in syncs])
        self._fit(fit(syncs, self.lead))

    def _fit(self, pieces: list[Piece]) -> None:
        write_pieces(self.connection, self.boot, pieces)
        self.is_plain = pieces[-1].utc_us == self.syncs[-1].utc_us + self.lead
