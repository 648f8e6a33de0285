"""What carries bytes between a collector and its gateways."""

import queue
import time
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol


class PortEvent(NamedTuple):
    """A port is one conversation with one gateway: a serial port, say, or a network address."""

    port: str
    kind: Literal["opened", "received", "closed"]
    at_us: int  # on the monotonic clock
    received: bytes = b""
    reason: str = ""  # why it is closed, if it is expected back
    gateway: str | None = None  # of one that has opened, if its key has proved who is there


class Transport(Protocol):
    """It has any number of ports, which come and go. It tells of each in its inbox, from any thread."""

    def start(self, inbox: "queue.Queue[tuple[Transport, PortEvent]]", clock: Callable[[], int]) -> None: ...

    def write(self, port: str, outgoing: bytes) -> None:
        """Never waits. It may drop what it cannot send, since every command is repeated."""

    def stop(self) -> None:
        """Asks it to close its ports, without waiting."""

    def join(self, seconds: float) -> None:
        """Waits so long at most for that."""


def stop_all(transports: list[Transport], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for transport in transports:
        transport.stop()
    for transport in transports:
        transport.join(max(0, deadline - time.monotonic()))
