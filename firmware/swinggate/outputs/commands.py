"""Reads the host's commands: `#`, hex digits and a carriage return, which a REPL takes for a comment."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.outputs.protocol import ASK_HELLO, EVERY_ADAPTER, START, STOP_ADAPTER
from swinggate.outputs.wire import crc_matches
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.outputs.link import Link
    from swinggate.outputs.receiver import Receiver
    from swinggate.outputs.wire import Wire
    from swinggate.ports import Port

_SIZE = const(9)  # bytes: the command, its argument, and the CRC. Only a deploy's are longer.
_SHORTEST = const(5)  # an argument's high zeros may be left out
_BYTES_A_PASS = const(24)  # so that a flood cannot hold up the loop
_IDLE = const(-1)
_AFTER_CTRL_C = const(-2)
_CTRL_C = const(3)
_RETURN = const(13)
_HASH = const(35)


class Commands:
    receiver: Receiver | None = None  # while a release is coming
    reply = False  # is due
    is_on_trial = False
    size = 0  # of the last command

    def __init__(self, port: Port, wire: Wire, seed: int) -> None:
        self.port = port
        self.wire = wire
        self.seed = seed
        self.message = bytearray(_SIZE)
        self.digits = _IDLE
        self.argument = 0
        self.rejected = 0

    def read(self) -> int:
        """The next command, or 0. Its argument is left in `argument`."""
        if self.receiver and not self.receiver.step():
            self.receiver = None
        message = self.message
        for _ in range(_BYTES_A_PASS):
            byte = self.port.read()
            if byte < 0:
                break
            digits = self.digits
            self.digits = _IDLE
            if byte == _HASH:
                self.digits = 0
            elif digits == _AFTER_CTRL_C and (byte == _RETURN or byte == _CTRL_C):
                # As mpremote and editors send it. One stray byte of noise must not stop the gateway.
                self.port.interrupt()
            elif digits < 0:
                if byte == _CTRL_C:
                    self.digits = _AFTER_CTRL_C
            elif digits < 2 * len(message) and (48 <= byte <= 57 or 97 <= byte <= 102):
                message[digits >> 1] = (message[digits >> 1] << 4 | byte % 39 - 9) & 255
                self.digits = digits + 1
            elif digits >= 2 * _SHORTEST and byte == _RETURN and self._is_intact(digits >> 1):
                self.argument = 0
                for at in range(min(self.size, _SIZE) - _SHORTEST, 0, -1):
                    self.argument = (self.argument & 0x3FFFFF) << 8 | message[at]
                return message[0]
            else:
                self.rejected = (self.rejected + 1) & 0xFFFFFFF
        return 0

    def control(self, link: Link, command: int) -> None:
        """Starts, stops or flushes the adapters that the last command names."""
        router, clock = link.router, link.hardware.clock
        router.route()
        for number in range(len(router.adapters)):
            adapter = router.adapters[number]
            if self.argument != number and self.argument != EVERY_ADAPTER:
                continue
            if command == START:
                router.start_adapter(adapter)
            elif command == STOP_ADAPTER and adapter is not link:  # or nothing could start it again
                router.stop_adapter(adapter, clock.era, clock.tick)
            else:
                router.flush_adapter(adapter)

    def receive(self, link: Link) -> None:
        """Takes the last command as a request of a deploy."""
        if not self.receiver and link.hardware.os:
            link.hardware.clock.read()
            from swinggate.outputs.receiver import Receiver

            self.receiver = Receiver(link)
            link.router.gateway.after_stall()
        if self.receiver:
            self.receiver.take(self.message, self.size, self.argument)

    def build_reply(self) -> int:
        self.reply = False
        return self.receiver.build_reply(self.wire, self.seed) if self.receiver else 0

    def _is_intact(self, size: int) -> int:
        self.size = size
        # A host that asks for the hello does not know the seed yet.
        return crc_matches(self.wire.table, self.message, size, 0 if self.message[0] == ASK_HELLO else self.seed)
