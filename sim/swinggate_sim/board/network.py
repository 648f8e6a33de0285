"""Stand-ins for `network`, `socket` and `cryptolib`, with the habits that the ports' sources show."""

from __future__ import annotations

import errno
import re
import struct
from collections.abc import Mapping
from ipaddress import IPv4Address
from types import SimpleNamespace
from typing import TYPE_CHECKING

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

if TYPE_CHECKING:
    from swinggate_sim.board.radio import Radio

START_SECONDS = 0.5  # that `active(True)` waits. A guess: the Pico W's driver has fixed pauses of over 0.3 s
WAITING_DATAGRAMS = 4  # in a socket
FIRST_PORT, PORTS = 49152, 16384
ROUTER = "10.0.0.1"
STATUSES = {
    "rp2": {"IDLE": 0, "CONNECTING": 1, "GOT_IP": 3, "NO_AP_FOUND": -2, "WRONG_PASSWORD": -3},
    "esp32": {"IDLE": 1000, "CONNECTING": 1001, "GOT_IP": 1010, "NO_AP_FOUND": 201, "WRONG_PASSWORD": 202},
}
HANDSHAKE_TIMEOUT = 15

Address = tuple[str, int]


class Wlan:
    PM_NONE = 0

    def __init__(self, radio: Radio) -> None:
        self.radio = radio
        self.is_esp32 = radio.board.profile.platform == "esp32"
        self.statuses = STATUSES[radio.board.profile.platform]
        self.is_active = False
        self.gives_up = not self.is_esp32
        self.state = "IDLE"

    def module(self) -> SimpleNamespace:
        statuses = {f"STAT_{name}": number for name, number in self.statuses.items()}
        return SimpleNamespace(WLAN=lambda _: self, STA_IF=0, **statuses)

    def active(self, is_on: bool) -> None:
        if is_on:
            self.radio.board.stall(START_SECONDS)
        elif self.is_esp32:
            self.radio.cure("restart")
        self.is_active, self.state = is_on, "IDLE"

    def deinit(self) -> None:
        assert not self.is_esp32, "an ESP32 has no `deinit`"
        self.radio.cure("restart")
        self.active(False)

    def config(self, pm: int | None = None, reconnects: int | None = None) -> None:
        if reconnects is not None:
            if not self.is_esp32:
                raise ValueError("unknown config param")
            self.gives_up = reconnects >= 0

    def connect(self, ssid: bytes, password: bytes) -> None:
        if not self.is_active:
            raise OSError(errno.EPERM)
        self.credentials = ssid, password
        self.state, self.settles_at = "CONNECTING", self.radio.board.seconds + self.radio.join_seconds

    def disconnect(self) -> None:
        self.radio.cure("rejoin")
        self.state = "IDLE"

    def is_joined(self) -> bool:
        """Once it has failed, or lost the network, it waits to be asked again."""
        radio = self.radio
        if self.state == "GOT_IP" or (self.state == "CONNECTING" and radio.board.seconds >= self.settles_at):
            ssid, password = (radio.ssid, radio.password) if radio.ssid else self.credentials
            if not radio.is_in_range or self.credentials[0] != ssid:
                self.state = "NO_AP_FOUND"
            else:
                self.state = "GOT_IP" if self.credentials[1] == password else "WRONG_PASSWORD"
        return self.state == "GOT_IP"

    def status(self, of: str = "") -> int:
        is_joined = self.is_joined()
        if of == "rssi":
            if not is_joined:
                raise OSError(errno.ENOTCONN)
            return self.radio.signal
        if self.is_esp32 and self.state == "WRONG_PASSWORD":
            return HANDSHAKE_TIMEOUT if self.gives_up else self.statuses["CONNECTING"]
        return self.statuses[self.state]

    def ifconfig(self) -> tuple[str, str, str, str]:
        return self.radio.address, "255.0.0.0", ROUTER, ROUTER


class Sockets:
    AF_INET = SOCK_DGRAM = 2

    def __init__(self, radio: Radio) -> None:
        self.radio = radio
        self.open: dict[int, Socket] = {}  # by port

    def socket(self, family: int, kind: int) -> Socket:
        assert not self.open, "the last socket was never closed, and a board has few"
        self.radio.cure("socket")
        port = FIRST_PORT + self.radio.random.randrange(PORTS)
        self.open[port] = Socket(self, port)
        return self.open[port]

    def getaddrinfo(self, host: str, port: int) -> list[tuple[Address]]:
        assert re.fullmatch(r"[\d.]+", host), "a name would block the loop"
        return [((host, port),)]


class Socket:
    def __init__(self, sockets: Sockets, port: int) -> None:
        self.sockets, self.radio, self.port = sockets, sockets.radio, port
        self.is_blocking = True
        self.peer: Address | None = None
        self.waiting: list[bytes] = []

    def setblocking(self, is_blocking: bool) -> None:
        self.is_blocking = is_blocking

    def connect(self, peer: Address) -> None:
        self.peer = peer

    def close(self) -> None:
        del self.sockets.open[self.port]

    def sendto(self, datagram: bytes, destination: Address) -> None:
        if not self.radio.wlan.is_joined():
            raise OSError(errno.EHOSTUNREACH)
        self.radio.transmit(self.port, destination, datagram)

    def write(self, buffer: bytes | bytearray, count: int | None = None) -> None:
        assert self.peer
        self.sendto(bytes(buffer[:count]), self.peer)

    def arrive(self, source: Address, datagram: bytes) -> None:
        if self.peer in (None, source) and len(self.waiting) < WAITING_DATAGRAMS:
            self.waiting.append(datagram)

    def ioctl(self, request: int, events: int) -> bool:
        assert self.sockets.open.get(self.port) is self, "a closed socket always polls as ready"
        self.radio.deliver()
        return bool(self.waiting)

    def readinto(self, buffer: bytearray) -> int | None:
        """As a stream's does, it reads on until the buffer is full. The rest of that datagram is lost."""
        assert not self.is_blocking, "this read would block"
        self.radio.deliver()
        read = b""
        while self.waiting and len(read) < len(buffer):
            read += self.waiting.pop(0)[: len(buffer) - len(read)]
        buffer[: len(read)] = read
        return len(read) or None


class Aes:
    def __init__(self, key: bytes, mode: int) -> None:
        assert mode == 1, "only ECB is simulated"
        self.encryptor = Cipher(algorithms.AES(key), modes.ECB()).encryptor()

    def encrypt(self, source: bytearray, target: bytearray) -> None:
        target[: len(source)] = self.encryptor.update(source)


def dns_answer(query: bytes, names: Mapping[str, str]) -> bytes:
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode())
        at += 1 + query[at]
    address = names.get(".".join(labels))
    header = query[:2] + struct.pack(">5H", 0x8180 if address else 0x8183, 1, bool(address), 0, 0)
    record = struct.pack(">3HIH", 0xC00C, 1, 1, 60, 4) + IPv4Address(address).packed if address else b""
    return header + query[12:] + record
