"""Stores what a board sends of its spool: files of frames, from earlier boots and then from the live one."""

from dataclasses import replace

from swinggate_host.store.ledger import WAS_ACKED, WAS_DAMAGED, WAS_DROPPED, Ledger, running_hellos
from swinggate_host.store.lineage import Lineage
from swinggate_host.wire.frames import Data, Frame, Hello, Label, Snapshot, Spooled
from swinggate_host.wire.spooled import SpoolReader


class Drain:
    """It lasts as long as the live boot's ledger. A new one has the board start its file again, and drops repeats."""

    def __init__(self, live: Ledger, hello: Hello, gateway: str | None) -> None:
        """A `gateway` that has proved its name may write under no other, so files from before a renaming take it."""
        self.gateway = gateway
        self.live = live
        self.seed = hello.seed
        self.lineage = Lineage(live, hello)
        self.reader = SpoolReader([*running_hellos(live.connection, hello.unique_id), hello])
        self.earlier: tuple[int, Ledger] | None = None  # the boot in hand, by its seed
        self.fate = WAS_ACKED  # of any frames that are missing just here

    def follow(self, event: object) -> int:
        """Give it each event of the live link, before the live ledger has it. Returns the `spool_fate` for that."""
        match event:
            case Spooled() if not self.live.clock.is_guessed:  # earlier boots are dated from the live one
                self._take(event)
            case Data() | Hello(spooled=0):  # the spool is empty, so what is still missing will never come
                self._turn_to(None)
                fate = WAS_DAMAGED if self.reader.deframer.pending else self.fate
                if isinstance(event, Data):
                    self.fate = WAS_ACKED
                return fate
        return self.fate

    def save(self) -> None:
        if self.earlier:
            ledger = self.earlier[1]
            ledger.save()
            self.live.stored_points += ledger.stored_points
            self.live.lost_points += ledger.lost_points
            ledger.stored_points = ledger.lost_points = 0

    def _take(self, piece: Spooled) -> None:
        if piece.file > self.reader.file and self.fate != WAS_DAMAGED:
            self.fate = WAS_DROPPED if piece.follows_drop else WAS_ACKED
        for frame in self.reader.take(piece):
            self._store(frame)

    def _store(self, frame: Frame) -> None:
        if not isinstance(frame, Hello | Data | Snapshot | Label):
            self.fate = WAS_DAMAGED
            return
        ledger = self._ledger_of(self.reader.deframer.hellos[frame.seed])
        if ledger.ended and not (isinstance(frame, Data) and ledger.lacks(frame)):
            return  # the board had not removed the file when its power failed
        ledger.resume()
        try:
            match frame:
                case Hello():
                    ledger.greet(frame, self.fate)
                case Label():
                    ledger.label(frame)
                case Snapshot():
                    ledger.preview(frame)
                case Data():
                    ledger.take(replace(frame, is_oldest=True), self.fate, is_last_chance=True)
                    self.fate = WAS_ACKED
        except ValueError:  # the next frame's counts show the loss
            self.fate = WAS_DAMAGED

    def _ledger_of(self, hello: Hello) -> Ledger:
        if hello.seed == self.seed:
            self._turn_to(None)
            return self.live
        if not self.earlier or self.earlier[0] != hello.seed:
            named = replace(hello.description, gateway=self.gateway or hello.description.gateway)
            self._turn_to(replace(hello, description=named))
        assert self.earlier
        return self.earlier[1]

    def _turn_to(self, hello: Hello | None) -> None:
        """None is the live boot."""
        self.save()
        self.earlier = (hello.seed, self.lineage.ledger_of(hello)) if hello else None
        if not hello:
            self.lineage.end_earlier()
