"""All that an output of frames may ask of its queue. It is only for type checking, so no board has it."""

from typing import Protocol

from swinggate.outputs.wire import Wire


class Backlog(Protocol):
    """Frames in order, each with the next sequence number. A cursor walks from the oldest, for sending."""

    size: int  # bytes
    used: int
    frames: int
    sequence: int  # of the oldest
    sent: int  # frames before the cursor
    dropped: int  # in all, wrapping at SMALL
    dropped_to: int  # the sequence number after the last frame dropped
    acked_to: int  # and after the last acked

    def push(self, frame: bytearray, length: int, records: int) -> None:
        """Drops the oldest frames if it must."""

    def send(self, wire: Wire) -> None:
        """Adds the cursor's frame to the wire: its sequence number, its count of records and its payload."""

    def rewind(self) -> None:
        """Moves the cursor back to the oldest."""

    def ack(self, wanted: int) -> bool:
        """Frees every frame before this sequence number. False if that is none, or a number not yet given."""

    def free(self) -> None:
        """Removes the oldest, which will not be acked."""

    def next_sequence(self) -> int: ...
