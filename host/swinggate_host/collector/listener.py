"""Turns Wi-Fi gateways' datagrams into ports. It has no socket, thread or clock of its own.

A stranger's datagram costs one look-up and at most one check. It gets no reply, and nothing of it is kept.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from swinggate.wifi.datagrams import COUNT_AT, FROM_BOARD, MOST_CARRIED, NONCE, PREFIX, REQUEST, REQUEST_SIZE
from swinggate_host.collector.session import NEVER
from swinggate_host.collector.transport import PortEvent
from swinggate_host.store.clock import SECOND
from swinggate_host.wire.sealing import Connection, Request, name_id

SILENCE = 30 * SECOND  # ends a connection. A board that hears nothing for 8 s has left it
MOST_UNANSWERED = 3  # datagrams. Until it has ignored more, a board with a long latency may just have nothing to say
MOST_PEERS = 8  # under one key: so many open, and so many more waiting
WARNING_INTERVAL = 600 * SECOND

Address = tuple[str, int]


@dataclass(eq=False)
class _Keyholder:
    name: str
    key: bytes = field(repr=False)
    peers: list["_Peer"] = field(default_factory=list)  # oldest first
    warned_at: int = NEVER


@dataclass(eq=False)
class _Peer:
    holder: _Keyholder
    connection: Connection
    address: Address
    heard_at: int
    port: str = ""  # none until its first sealed datagram, since a request may be a replay
    unanswered: int = 0

    def is_gone(self, now: int) -> bool:
        return now - self.heard_at > SILENCE and (not self.port or self.unanswered > MOST_UNANSWERED)


class Listener:
    """Its caller takes what it leaves in `events`."""

    def __init__(
        self,
        send: Callable[[bytes, Address], object],
        warn: Callable[[str], None],
        urandom: Callable[[int], bytes] = os.urandom,
    ) -> None:
        self.send, self.warn, self.urandom = send, warn, urandom
        self.events: list[PortEvent] = []
        self._holders: dict[bytes, _Keyholder] = {}  # by the name's id
        self._peers: dict[bytes, _Peer] = {}  # by the connection's id
        self._ports: dict[str, _Peer] = {}
        self._warned_at = NEVER  # of an unknown name

    def use_keys(self, keys: Mapping[str, bytes], now: int) -> None:
        """A gateway whose key has changed or gone loses its connections."""
        for peer in list(self._peers.values()):
            if keys.get(peer.holder.name) != peer.holder.key:
                self._close(peer, now)
        kept = {each.name: each for each in self._holders.values() if keys.get(each.name) == each.key}
        self._holders = {name_id(name): kept.get(name) or _Keyholder(name, key) for name, key in keys.items()}

    def receive(self, datagram: bytes, address: Address, now: int) -> None:
        if len(datagram) < PREFIX or int.from_bytes(datagram[1:PREFIX]) != len(datagram):
            return
        if datagram[0] == REQUEST and len(datagram) == REQUEST_SIZE:
            self._answer(Request(datagram), address, now)
        elif datagram[0] == FROM_BOARD and (peer := self._peers.get(datagram[PREFIX:COUNT_AT])):
            if (carried := peer.connection.open(datagram)) is not None:
                self._take(peer, carried, address, now)

    def write(self, port: str, outgoing: bytes) -> None:
        if peer := self._ports.get(port):
            peer.unanswered += 1
            for at in range(0, len(outgoing), MOST_CARRIED):
                self.send(peer.connection.seal(outgoing[at : at + MOST_CARRIED]), peer.address)

    def expire(self, now: int) -> None:
        for peer in [each for each in self._peers.values() if each.is_gone(now)]:
            self._close(peer, now)

    def _answer(self, request: Request, address: Address, now: int) -> None:
        holder = self._holders.get(request.name_id)
        if not holder:
            if now - self._warned_at > WARNING_INTERVAL:
                self._warned_at = now
                self.warn(f"a gateway at {address[0]} has no key in the secrets file. Add the one that it was given.")
        elif not request.is_made_with(holder.key):
            if now - holder.warned_at > WARNING_INTERVAL:
                holder.warned_at = now
                self.warn(f"{holder.name}, at {address[0]}, has another key than the secrets file. Deploy it by USB.")
        else:
            waiting = [each for each in holder.peers if not each.port]
            peer = next((each for each in waiting if each.connection.request == request), None)
            if not peer:
                peer = _Peer(holder, Connection(holder.key, request, self.urandom(NONCE)), address, now)
                holder.peers.append(peer)
                self._peers[peer.connection.id] = peer
                if len(waiting) == MOST_PEERS:
                    self._close(waiting[0], now)
            self.send(peer.connection.reply, address)

    def _take(self, peer: _Peer, carried: bytes, address: Address, now: int) -> None:
        peer.address, peer.heard_at, peer.unanswered = address, now, 0
        if not peer.port:
            self._open(peer, now)
        if carried:
            self.events.append(PortEvent(peer.port, "received", now, carried))
        else:
            self.send(peer.connection.seal(b""), address)

    def _open(self, peer: _Peer, now: int) -> None:
        """It replaces the same board's earlier one. Another board with this key stays, for the roster to judge."""
        holder, chip = peer.holder, peer.connection.request.chip_id
        port = f"wifi://{holder.name}@{peer.address[0]}:{peer.address[1]}"
        for other in list(holder.peers):
            if other is not peer and (other.connection.request.chip_id == chip or other.port == port):
                self._close(other, now)
        if len(others := [each for each in holder.peers if each.port]) == MOST_PEERS:
            self._close(others[0], now)
        peer.port, self._ports[port] = port, peer
        self.events.append(PortEvent(port, "opened", now, gateway=holder.name))

    def _close(self, peer: _Peer, now: int) -> None:
        peer.holder.peers.remove(peer)
        del self._peers[peer.connection.id]
        if peer.port:
            del self._ports[peer.port]
            self.events.append(PortEvent(peer.port, "closed", now))
