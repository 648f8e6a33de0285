"""A board's Wi-Fi, with the network around it and that network's faults. It outlasts the board's boots."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from random import Random
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from swinggate.wifi.port import SECRETS
from swinggate_sim.board.network import Address, Aes, Sockets, Wlan, dns_answer

if TYPE_CHECKING:
    from swinggate_sim.board.board import SimulatedBoard

DNS_PORTS = (53, 5353)
Cure = Literal["socket", "rejoin", "restart"]
CURES: tuple[Cure, ...] = ("socket", "rejoin", "restart")  # each does all that those before it do


@dataclass
class Air:
    """What becomes of a datagram, either way."""

    delay: float = 0.002  # seconds
    jitter: float = 0  # up to so many more, which reorders them
    loss: float = 0  # the chance
    repeats: float = 0  # the chance that it comes twice


class Sent(NamedTuple):
    source: Address
    destination: Address
    datagram: bytes


class Radio:
    """`secrets` is the module that a deploy would give the board. A release on its flash has its own.

    The network has the name and password in it, until they are changed. With no name, it lets anyone join.
    `names` are the hosts that its DNS knows.
    """

    board: SimulatedBoard
    wlan: Wlan
    sockets: Sockets

    def __init__(
        self, secrets: bytes, air: Air | None = None, names: Mapping[str, str] | None = None, seed: int | str = 0
    ) -> None:
        self.secrets = _constants(secrets)
        self.ssid, self.password = self.secrets["SSID"], self.secrets["PASSWORD"]
        self.air, self.names = air or Air(), dict(names or {})
        self.is_in_range = True
        self.signal = -60  # dBm
        self.join_seconds = 2.0
        self.needs: Cure | None = None  # until then it says that it is joined, and carries nothing
        self.random = Random(seed)
        self.change_address()
        self._order = count()
        self._outbound: list[tuple[float, int, Sent]] = []
        self._inbound: list[tuple[float, int, Sent]] = []

    def change_address(self) -> None:
        """As a router's new lease or mapping does. The board is not told, and what goes to the old one is lost."""
        self.address = "10." + ".".join(map(str, self.random.randbytes(3)))

    def receive(self) -> list[Sent]:
        """What has arrived from the board."""
        return self._due(self._outbound)

    def send(self, sent: Sent) -> None:
        self._carry(sent, self._inbound)

    def is_busy(self) -> bool:
        """Whether a datagram is on its way, or waits in a socket."""
        self.deliver()
        return bool(self._outbound or self._inbound or any(each.waiting for each in self.sockets.open.values()))

    def boot(self, board: SimulatedBoard) -> dict[str, Any]:
        """The firmware's modules."""
        self.board, self.needs = board, None
        self.wlan, self.sockets = Wlan(self), Sockets(self)
        return {
            "network": self.wlan.module(),
            "socket": self.sockets,
            "cryptolib": SimpleNamespace(aes=Aes),
            SECRETS: _Secrets(self),
        }

    def cure(self, cure: Cure) -> None:
        if self.needs and CURES.index(cure) >= CURES.index(self.needs):
            self.needs = None

    def transmit(self, port: int, destination: Address, datagram: bytes) -> None:
        if self._is_carrying():
            source = self.address, port
            if destination[1] in DNS_PORTS:
                self.send(Sent(destination, source, dns_answer(datagram, self.names)))
            else:
                self._carry(Sent(source, destination, datagram), self._outbound)

    def deliver(self) -> None:
        for source, (address, port), datagram in self._due(self._inbound):
            if address == self.address and port in self.sockets.open and self._is_carrying():
                self.sockets.open[port].arrive(source, datagram)

    def _is_carrying(self) -> bool:
        return self.wlan.is_joined() and not self.needs

    def _carry(self, sent: Sent, queue: list[tuple[float, int, Sent]]) -> None:
        air, chance = self.air, self.random.random
        for _ in range(1 + (chance() < air.repeats)):
            if chance() >= air.loss:
                heappush(queue, (self.board.seconds + air.delay + air.jitter * chance(), next(self._order), sent))

    def _due(self, queue: list[tuple[float, int, Sent]]) -> list[Sent]:
        due = []
        while queue and queue[0][0] <= self.board.seconds:
            due.append(heappop(queue)[2])
        return due


class _Secrets:
    """It is read late, since `main.py` has not chosen the release when the modules are made."""

    def __init__(self, radio: Radio) -> None:
        self.radio = radio

    def __getattr__(self, name: str) -> bytes:
        board = self.radio.board
        path = f"{board.release}/{SECRETS}.py"
        return (_constants(board.files.read_bytes(path)) if path in board.files else self.radio.secrets)[name]


def _constants(source: bytes) -> dict[str, bytes]:
    """Without running it, since it may have come over a link."""
    lines = (line.partition(" = ") for line in source.decode().splitlines())
    return {name: ast.literal_eval(value) for name, _, value in lines}
