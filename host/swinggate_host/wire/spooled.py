"""Puts the pieces of a board's spool files back together, and finds the frames in them."""

from collections.abc import Iterable

from swinggate.outputs.protocol import FILE_MASK, OFFSET_BITS
from swinggate_common.errors import UserError
from swinggate_host.wire.frames import Deframer, Frame, Hello, Rejected, Spooled

MOST_EARLY = 32  # pieces that wait for an earlier one


class SpoolReader:
    """Of one live boot. A file opens with its hello; should that be damaged, one of `hellos` may serve."""

    def __init__(self, hellos: Iterable[Hello] = ()) -> None:
        self.deframer = Deframer(hellos)
        self.file, self.offset = -1, 0
        self._waiting: dict[int, bytes] = {}  # by offset

    @property
    def ack(self) -> int:
        """It asks for the start of a file that it has joined halfway."""
        return (self.file & FILE_MASK) << OFFSET_BITS | self.offset

    def take(self, piece: Spooled) -> list[Frame]:
        """Pieces may repeat, overlap or be missing. Those after a missing one wait for it."""
        frames: list[Frame] = []
        if piece.file > self.file:
            if self.deframer.pending and not piece.follows_drop:
                frames.append(Rejected(len(self.deframer.pending)))
            self.file, self.offset, self.deframer.pending = piece.file, 0, b""
            self._waiting.clear()
        if piece.file == self.file and (piece.offset <= self.offset or len(self._waiting) < MOST_EARLY):
            self._waiting[piece.offset] = piece.content
        while self._waiting and (offset := min(self._waiting)) <= self.offset:
            news = self._waiting.pop(offset)[self.offset - offset :]
            self.offset += len(news)
            try:
                frames += self.deframer.feed(news)
            except UserError:  # a later protocol must not stay for ever in the way of the rest
                frames.append(Rejected(len(news)))
        return frames
