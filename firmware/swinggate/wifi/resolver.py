"""Looks up the collector's address by DNS, or by multicast DNS. `getaddrinfo` would stop the loop until it had it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

_HEADER = const(12)
_POINTER = const(192)  # a name's length byte from here up, and one more, end the name
_ONE_QUESTION = b"\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"  # and please recurse
_AN_ADDRESS = b"\x00\x01\x00\x01"  # type A, class IN


class Resolver:
    """`name` is as DNS spells it. `server` is an address, or "" for the one that DHCP gave.

    An answer is not authenticated. A false one leads to a handshake that fails.
    """

    def __init__(self, hardware: Hardware, name: bytes, server: str, port: int) -> None:
        self.urandom = hardware.load("os").urandom
        self.name = name
        self.server = server
        self.port = port
        self.query = b""

    def ask(self, sockets: Any, socket: Any, wlan: Any) -> None:
        self.query = self.query or self.urandom(2) + _ONE_QUESTION + self.name + _AN_ADDRESS
        socket.sendto(self.query, sockets.getaddrinfo(self.server or wlan.ifconfig()[3], self.port)[0][-1])

    def address_in(self, answer: bytes) -> str:
        """Its first, or "". Any aliases come before that, and are passed over."""
        if len(answer) < _HEADER or answer[:2] != self.query[:2]:
            return ""
        at = len(self.query) if answer[5] else _HEADER  # the question may be repeated
        for _ in range(answer[7]):
            while at < len(answer) and 0 < answer[at] < _POINTER:
                at += 1 + answer[at]
            if at + 16 > len(answer):
                break
            at += 2 if answer[at] else 1
            size = answer[at + 8] << 8 | answer[at + 9]
            if answer[at : at + 2] == _AN_ADDRESS[:2] and size == 4:
                self.query = b""
                return ".".join([str(byte) for byte in answer[at + 10 : at + 14]])
            at += 10 + size
        return ""
