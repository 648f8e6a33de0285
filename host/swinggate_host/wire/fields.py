"""The numbers and texts that a frame is made of."""

from swinggate.core.clock import TICK_BITS
from swinggate_host.wire.description import Description


class Fields:
    """Reads them in turn. Past the end, `byte` and `number` raise IndexError."""

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.at = 0

    def byte(self) -> int:
        self.at += 1
        return self.body[self.at - 1]

    def number(self) -> int:
        number = 0
        for shift in range(0, 35, 7):
            byte = self.byte()
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise ValueError("a number is too long")

    def counted(self) -> bytes:
        return self.take(self.number())

    def take(self, length: int) -> bytes:
        self.at += length
        return self.body[self.at - length : self.at]

    def rest(self) -> bytes:
        return self.body[self.at :]

    @property
    def has_more(self) -> bool:
        return self.at < len(self.body)


def ticks_of(era: int, tick: int, description: Description) -> int:
    ticks = (era << TICK_BITS) + tick
    if abs(ticks) * description.tick_ns >> 62:
        raise ValueError("no board has run for a century")
    return ticks
