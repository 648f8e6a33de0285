"""Gives a listener a real socket, and the keys of a secrets file as that changes."""

import queue
import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from swinggate.wifi.datagrams import HEADER, MOST_CARRIED, TAG
from swinggate_common.errors import UserError
from swinggate_host.collector.listener import Address, Listener
from swinggate_host.collector.transport import PortEvent, Transport
from swinggate_host.secrets_file import load_secrets, warn_if_exposed
from swinggate_host.store.clock import SECOND

READ_WAIT = 0.1  # seconds
TENDING_INTERVAL = SECOND // 2
RECEIVE_BUFFER = 1 << 21  # a site's backlog comes all at once; the system may grant less


class UdpTransport:
    def __init__(self, address: Address, secrets: Path, warn: Callable[[str], None]) -> None:
        self.secrets, self.warn = secrets, warn
        self.stopping = threading.Event()
        self._listener = Listener(self._send, warn)
        self._lock = threading.Lock()  # both threads seal, and a count must never be used twice
        self._thread = threading.Thread(target=self._serve, daemon=True, name="wifi")
        self._version = self._secrets_version()
        keys = load_secrets(secrets).keys
        self._listener.use_keys(keys, 0)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind(address)
        except OSError as error:
            self._socket.close()
            raise UserError(f"cannot listen on {address[0]}:{address[1]}: {error.strerror}. Choose another.") from None
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
        self._socket.setblocking(False)
        self.address: Address = self._socket.getsockname()
        warn_if_exposed(secrets, warn)
        if not keys:
            warn(f"there are no keys in {secrets} yet. `deploy` and `serve` add them to the one beside a gateway file.")

    def start(self, inbox: "queue.Queue[tuple[Transport, PortEvent]]", clock: Callable[[], int]) -> None:
        self.inbox, self.clock = inbox, clock
        self._thread.start()

    def write(self, port: str, outgoing: bytes) -> None:
        with self._lock:
            self._listener.write(port, outgoing)

    def stop(self) -> None:
        self.stopping.set()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def close(self) -> None:
        self._socket.close()

    def _send(self, datagram: bytes, address: Address) -> None:
        with suppress(OSError):
            self._socket.sendto(datagram, address)

    def _serve(self) -> None:
        listener, tended_at = self._listener, self.clock()
        while not self.stopping.is_set():
            try:
                datagram, address = self._socket.recvfrom(HEADER + MOST_CARRIED + TAG)
            except BlockingIOError:
                select.select([self._socket], [], [], READ_WAIT)
            except OSError:
                pass  # Windows reports here a datagram that was too long, and one of ours that was refused
            else:
                with self._lock:
                    listener.receive(datagram, address, self.clock())
            if (now := self.clock()) - tended_at >= TENDING_INTERVAL:
                tended_at = now
                self._tend(now)
            while listener.events and not self.stopping.is_set():
                with suppress(queue.Full):
                    self.inbox.put((self, listener.events[0]), timeout=READ_WAIT)
                    del listener.events[0]

    def _tend(self, now: int) -> None:
        with self._lock:
            self._listener.expire(now)
        if (version := self._secrets_version()) != self._version:
            self._version = version
            try:
                keys = load_secrets(self.secrets).keys
            except UserError as error:
                self.warn(f"{error} The keys from before stay in use.")
                return
            with self._lock:
                self._listener.use_keys(keys, now)

    def _secrets_version(self) -> object:
        with suppress(OSError):
            facts = self.secrets.stat()
            return facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size
        return None
