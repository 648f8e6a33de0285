"""Carries a link's bytes in sealed UDP datagrams. All its work is done as the link reads, and none of it waits.

To the link it is a serial line: bytes can be lost, but never come twice or out of order.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import BRIEF_STALL_US
from swinggate.core.clock import TICK_MASK
from swinggate.core.features import WITH_METERING
from swinggate.core.gateway import LONG_POLL_US
from swinggate.maths.integers import words
from swinggate.ports import Port
from swinggate.shim import const, start_up
from swinggate.wifi.connection import Connection
from swinggate.wifi.datagrams import HEADER, MOST_CARRIED, PREFIX, TAG
from swinggate.wifi.radio import CONNECTIONS, COUNTERS, REJECTED, Radio

if TYPE_CHECKING:
    from swinggate.core.adapter import Adapter
    from swinggate.core.gateway import Hardware
    from swinggate.wifi.resolver import Resolver

SECRETS = "swinggate_secrets"  # a module of the release, with SSID, PASSWORD and KEY
STATE = b"swinggate wifi: "  # on the console, then the problem, or one of the next two
CONNECTED = b"connected"
JOINING = b"still joining"
NO_ANSWER = b"the collector does not answer"
NO_ADDRESS = b"the collector's name is not found"

BEAT_MS = const(500)
# In beats.
_PROBE_AFTER = const(6)
_LOST_AFTER = const(16)
_SOCKET_LIFE = const(12)  # unless it leads to a connection
_ROUND = const(40)
_MEASURE_EVERY = const(10)

_RECEIVED = const(1280)  # bytes: one full datagram, and a few acks
_RETURN = const(13)


class WifiPort(Port):
    """The link's counters are this port's, and its last error is the last problem, even once that has passed.

    `host` is an address, unless there is a `resolver`. On a link with a long latency, silence starts to count only
    `slack` beats after the collector was heard, or as soon as there is something for it to answer.
    """

    inbox = 1000
    console: Port | None = None

    def __init__(
        self,
        hardware: Hardware,
        link: Adapter,
        name: bytes,
        host: str,
        port: int,
        resolver: Resolver | None,
        slack: int,
    ) -> None:
        secrets = hardware.load(SECRETS)
        link.counters, link.counter_count = words(COUNTERS), COUNTERS
        self.link = link
        self.hardware = hardware
        self.clock = hardware.clock
        self.host = host
        self.port = port
        self.resolver = resolver
        self.received = bytearray(_RECEIVED)
        self.at = self.stop = 0  # what is left to read of one datagram
        self.next = self.filled = 0  # and the datagrams after it
        self.connection = Connection(hardware, name, secrets.KEY)
        self.radio = Radio(hardware, link, secrets.SSID, secrets.PASSWORD)
        self.sockets = hardware.load("socket")
        self.socket: Any = None
        self.slack = slack
        self.beat_at = self.slack_left = self.silence = self.socket_age = 0
        self.is_asked = self.has_yielded = False

    @start_up
    def answer_on(self, console: Port) -> None:
        """Whatever is typed there gets the state in reply. Unasked, a write could wait for a host that sleeps."""
        self.console = console

    def write(self, buffer: bytearray, at: int, count: int) -> int:
        """With no connection the bytes are lost, so that nothing stale is the first to go when there is one."""
        if not self.connection.sealing:
            return count
        # A link goes on while its port takes frames, and each costs a Pico up to 6 ms, so a long pass is ended here.
        self.has_yielded = not self.has_yielded and self.clock.since_read() > LONG_POLL_US
        if self.has_yielded:
            return 0
        self.slack_left, count = 0, min(count, MOST_CARRIED)
        self._send(buffer, at, count)
        return count

    def read(self) -> int:
        if self.at == self.stop:
            try:
                self._serve()
            except OSError:
                pass  # whatever it was, silence will follow if it matters
            if self.at == self.stop:
                return -1
        self.at += 1
        return self.received[self.at - 1]

    def may_sleep_ms(self, has_more: bool) -> int:
        if has_more or self.at != self.stop or self.next != self.filled:
            return 0
        return BEAT_MS - ((self.clock.ms - self.beat_at) & TICK_MASK)

    def _send(self, buffer: bytearray, at: int, count: int) -> None:
        size = self.connection.seal(buffer, at, count)
        try:
            self.socket.write(self.connection.datagram, size)
        except OSError:
            pass  # out of buffers, or of range: it is one more lost datagram

    def _serve(self) -> None:
        if self.console and self.console.read() >= 0:
            self.is_asked = True
        if (self.clock.ms - self.beat_at) & TICK_MASK >= BEAT_MS:
            self.beat_at = self.clock.ms
            self._beat()
            if self.clock.since_read() > BRIEF_STALL_US:  # it has restarted the radio
                self.link.router.gateway.after_stall()
        if self.next == self.filled and self.socket:
            self.filled = self.next = 0
            self.filled = self.socket.readinto(self.received) or 0
        if self.next < self.filled:
            self._take()

    def _take(self) -> None:
        """The next datagram. `readinto` joins all that wait, and cuts the one that overflows."""
        received, connection, at = self.received, self.connection, self.next
        self.next = self.filled
        if not connection.sealing and not connection.request:
            if self.resolver and (address := self.resolver.address_in(bytes(received[: self.filled]))):
                self._open_socket(address)
            return
        stop = at + (received[at + 1] << 8 | received[at + 2]) if at + PREFIX < self.filled else at
        if at < stop <= self.filled:
            self.next = stop
            if connection.opening and connection.open(received, at, stop):
                self.at, self.stop = at + HEADER, stop - TAG
                self.silence, self.slack_left, self.problem = 0, self.slack, b""
                return
            if connection.accept(received, at, stop):
                self.link.count(CONNECTIONS)
                self.silence = _PROBE_AFTER
                self._send(received, 0, 0)  # the collector waits for proof that the request was no replay
                self.radio.measure()
                return
        self.link.count(REJECTED)

    def _beat(self) -> None:
        if WITH_METERING and self.slack_left:
            self.slack_left -= 1
        else:
            self.silence += 1
        self.socket_age += 1
        if self.is_asked and self.console:
            self.is_asked = False
            self._show_state(self.console)
        if self.connection.sealing and self.silence < _LOST_AFTER:
            if self.silence >= _PROBE_AFTER:
                self._send(self.received, 0, 0)
            if not self.socket_age % _MEASURE_EVERY:
                self.radio.measure()
        elif self.silence % _ROUND:
            self._seek()
        else:
            self._close_socket()
            self.radio.escalate(self.silence // _ROUND)

    def _seek(self) -> None:
        connection, radio = self.connection, self.radio
        if not radio.is_joined():
            self._close_socket()
            self._blame(radio.failure or self.problem)
        elif not self.socket:
            self._open_socket("" if self.resolver else self.host)
        elif self.socket_age < _SOCKET_LIFE and not connection.sealing:
            self._ask()
        else:
            if connection.sealing or connection.request:
                self._blame(NO_ANSWER)
            elif self.resolver:
                self._blame(NO_ADDRESS)
            self._close_socket()

    def _open_socket(self, address: str) -> None:
        """To the collector, or with no address, for finding that."""
        sockets = self.sockets
        self._close_socket()
        self.socket_age = 0
        self.socket = sockets.socket(sockets.AF_INET, sockets.SOCK_DGRAM)
        self.socket.setblocking(False)
        self.hardware.wake_on(self.socket)
        if address:
            self.connection.begin()
            self.socket.connect(sockets.getaddrinfo(address, self.port)[0][-1])  # digits take no look-up
        self._ask()

    def _ask(self) -> None:
        if self.connection.request:
            self.socket.write(self.connection.request)
        elif self.resolver:
            self.resolver.ask(self.sockets, self.socket, self.radio.wlan)

    def _close_socket(self) -> None:
        self.connection.close()
        self.next = self.filled = 0
        if socket := self.socket:
            self.socket = None
            self.hardware.stop_waking_on(socket)
            socket.close()

    def _blame(self, problem: bytes) -> None:
        self.problem = problem
        if problem:
            self.link.error = problem

    def _show_state(self, console: Port) -> None:
        is_connected = self.connection.sealing and self.connection.received
        line = bytearray(STATE + (CONNECTED if is_connected else self.problem or JOINING) + b"\r\n")
        console.pad_with(_RETURN)
        console.write(line, 0, len(line))
