"""Spoils the bytes that go one way along a cable."""

from collections import deque
from collections.abc import Callable, Iterable
from random import Random

from swinggate_sim.faults.schedule import Fault, Kind

UP = (Kind.FLIPPED_UP, Kind.LOST_UP, Kind.REPEATED_UP, Kind.INSERTED_UP)
DOWN = (Kind.FLIPPED_DOWN, Kind.LOST_DOWN, Kind.REPEATED_DOWN, Kind.INSERTED_DOWN)
REMEMBERED = 40  # transfers that may come again


class Noise:
    def __init__(self, kinds: tuple[Kind, Kind, Kind, Kind], random: Random) -> None:
        spoilers = self._flip, self._lose, self._repeat, self._insert
        self.spoilers: dict[str, Callable[[bytes, bytes], bytes]] = dict(zip(kinds, spoilers, strict=True))
        self.random = random
        self.earlier: deque[bytes] = deque(maxlen=REMEMBERED)

    def carry(self, transfer: bytes, active: Iterable[Fault]) -> bytes:
        self.earlier.append(transfer)
        for fault in active:
            if transfer and fault.kind in self.spoilers and self.random.random() < fault.amount:
                at = self.random.randrange(len(transfer))
                transfer = transfer[:at] + self.spoilers[fault.kind](transfer[:at], transfer[at:])
        return transfer

    def _flip(self, before: bytes, rest: bytes) -> bytes:
        return bytes([rest[0] ^ 1 << self.random.randrange(8)]) + rest[1:]

    def _lose(self, before: bytes, rest: bytes) -> bytes:
        return rest[self.random.choice((1, 7, len(rest))) :]

    def _repeat(self, before: bytes, rest: bytes) -> bytes:
        """A few bytes stutter, or a whole transfer comes again, intact and late."""
        return before[-3:] + rest if self.random.random() < 0.3 else rest + self.random.choice(self.earlier)

    def _insert(self, before: bytes, rest: bytes) -> bytes:
        return self.random.randbytes(self.random.choice((1, 2, 30))) + rest
