"""Puts the pieces of a board's spool files back together, and finds the frames in them."""

from collections.abc import Iterable

from swinggate.outputs.protocol import FILE_MASK, OFFSET_BITS
from swinggate_common.errors import UserError
from swinggate_host.wire.frames import Deframer, Frame, Hello, Rejected, Spooled


class SpoolReader:
    """Of one live boot. A file opens with its hello; should that be damaged, one of `hellos` may serve."""

    def __init__(self, hellos: Iterable[Hello] = ()) -> None:
        self.deframer = Deframer(hellos)
        self.file, self.offset = -1, 0

    @property
    def ack(self) -> int:
        """It asks for the start of a file that it has joined halfway."""
        return (self.file & FILE_MASK) << OFFSET_BITS | self.offset

    def take(self, piece: Spooled) -> list[Frame]:
        """Pieces may repeat, overlap or be missing."""
        frames: list[Frame] = []
        if piece.file > self.file:
            if self.deframer.pending and not piece.follows_drop:
                frames.append(Rejected(len(self.deframer.pending)))
            self.file, self.offset, self.deframer.pending = piece.file, 0, b""
        if piece.file == self.file and piece.offset <= self.offset:
            news = piece.content[self.offset - piece.offset :]
            self.offset += len(news)
            try:
                frames += self.deframer.feed(news)
            except UserError:  # a later protocol must not stay for ever in the way of the rest
                frames.append(Rejected(len(news)))
        return frames
