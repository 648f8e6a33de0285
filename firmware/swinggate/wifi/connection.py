"""The board's side of the handshake, and of the sealed datagrams that follow. Only the handshake allocates."""

from __future__ import annotations

import hashlib  # its `sha256` is a class, and boot forgets each class that a module names
from typing import TYPE_CHECKING, Any

from swinggate.shim import const, micropython, ptr8
from swinggate.wifi.ccm import Ccm
from swinggate.wifi.datagrams import (
    CONNECTION_ID,
    COUNT_AT,
    FROM_BOARD,
    FROM_COLLECTOR,
    HEADER,
    ID,
    KEY,
    KEYS_INFO,
    MOST_CARRIED,
    NONCE,
    PREFIX,
    REPLY,
    REPLY_SIZE,
    REQUEST,
    REQUEST_SIZE,
    TAG,
)

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware

LAST_COUNT = const((1 << 30) - 1)
_ECB = const(1)
_SHA_BLOCK = const(64)


@micropython.viper
def _pad_key(block: ptr8, key: ptr8, length: int, pad: int) -> None:
    at = 0
    while at < _SHA_BLOCK:
        block[at] = pad
        if at < length:
            block[at] = key[at] ^ pad
        at += 1


def hmac(key: bytes, message: bytes) -> bytes:
    """HMAC-SHA-256 (RFC 2104), for a key of up to 64 bytes."""
    block = bytearray(_SHA_BLOCK)
    for pad in (0x36, 0x5C):
        _pad_key(block, key, len(key), pad)  # type: ignore[arg-type]
        message = hashlib.sha256(block + message).digest()
    return message


@micropython.viper
def _fill(datagram: ptr8, source: ptr8, at: int, length: int, count: int) -> None:
    size = HEADER + length + TAG
    datagram[1] = size >> 8
    datagram[2] = size & 255
    to = HEADER
    while to > COUNT_AT:
        to -= 1
        datagram[to] = count & 255
        count >>= 8
    to = 0
    while to ^ length:
        datagram[HEADER + to] = source[at + to]
        to += 1


class Connection:
    """Each `begin` makes a new one. It is open from the one reply that it accepts, until `close`."""

    def __init__(self, hardware: Hardware, name: bytes, key: bytes) -> None:
        self.hardware = hardware
        self.name = name
        self.key = key
        self.aes = hardware.load("cryptolib").aes
        self.urandom = hardware.load("os").urandom
        self.ccm = Ccm(HEADER, TAG)
        self.datagram = bytearray(HEADER + MOST_CARRIED + TAG)
        self.datagram[0] = FROM_BOARD
        self.attempts = self.sent = self.received = 0
        self.close()

    def close(self) -> None:
        self.request = b""
        self.sealing: Any = None
        self.opening: Any = None

    def begin(self) -> None:
        """Makes the `request`. The boot and the attempt keep its nonce new even if the random source repeats itself."""
        hardware = self.hardware
        self.close()
        self.attempts += 1
        unique = str((hardware.boot, self.attempts, hardware.ticks_us())).encode()
        nonce = hashlib.sha256(self.urandom(NONCE) + hardware.unique_id + unique).digest()[:NONCE]
        request = bytes((REQUEST, 0, REQUEST_SIZE))
        request += hashlib.sha256(self.name).digest()[:ID] + hashlib.sha256(hardware.unique_id).digest()[:ID] + nonce
        self.request = request + hmac(self.key, request)[:TAG]

    def accept(self, buffer: bytearray, at: int, stop: int) -> bool:
        """Opens the connection, if this is the reply to its request."""
        if not self.request or buffer[at] != REPLY or stop - at != REPLY_SIZE:
            return False
        reply, key = bytes(buffer[at:stop]), self.key
        # Tags are compared by their own HMACs, so that the time taken says nothing of the right one.
        if hmac(key, hmac(key, self.request + reply[:-TAG])[:TAG]) != hmac(key, reply[-TAG:]):
            return False
        nonce = reply[PREFIX:-TAG]
        keys = hmac(hmac(self.request[-TAG - NONCE : -TAG] + nonce, key), KEYS_INFO + b"\x01")  # HKDF, RFC 5869
        self.request = b""  # a second reply must not start the counts again
        self.datagram[PREFIX:COUNT_AT] = nonce[:CONNECTION_ID]
        self.sent = self.received = 0
        self.opening = self.aes(keys[KEY:], _ECB)
        self.sealing = self.aes(keys[:KEY], _ECB)
        return True

    def seal(self, buffer: bytearray, at: int, length: int) -> int:
        """Leaves a datagram that carries these bytes in `datagram`, and returns its size."""
        self.sent += 1
        _fill(self.datagram, buffer, at, length, self.sent)
        self.ccm.seal(self.sealing, self.datagram, 0, HEADER, HEADER + length)
        if self.sent == LAST_COUNT:
            self.close()
        return HEADER + length + TAG

    def open(self, buffer: bytearray, at: int, stop: int) -> bool:
        """Decrypts a datagram in place, if it is the collector's, and later than any before."""
        if buffer[at] != FROM_COLLECTOR or stop - at < HEADER + TAG or buffer[at + COUNT_AT] > LAST_COUNT >> 24:
            return False
        count = 0
        for place in range(COUNT_AT, HEADER):
            count = count << 8 | buffer[at + place]
        if count <= self.received or not self.ccm.open(self.opening, buffer, at, at + HEADER, stop - TAG):
            return False
        self.received = count
        return True
