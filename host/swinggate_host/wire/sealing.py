"""The collector's side of the Wi-Fi link's handshake and cipher."""

import hmac
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from swinggate.wifi.datagrams import (
    CONNECTION_ID,
    COUNT_AT,
    FROM_COLLECTOR,
    HEADER,
    ID,
    KEY,
    KEYS_INFO,
    NONCE,
    PREFIX,
    REPLY,
    REPLY_SIZE,
    TAG,
)


def name_id(gateway: str) -> bytes:
    return sha256(gateway.encode()).digest()[:ID]


class Request(NamedTuple):
    """A datagram of a request's kind and size. Anyone may have sent it."""

    datagram: bytes

    @property
    def name_id(self) -> bytes:
        return self.datagram[PREFIX : PREFIX + ID]

    @property
    def chip_id(self) -> bytes:
        return self.datagram[PREFIX + ID : PREFIX + 2 * ID]

    @property
    def nonce(self) -> bytes:
        return self.datagram[-TAG - NONCE : -TAG]

    def is_made_with(self, key: bytes) -> bool:
        return hmac.compare_digest(_tag(key, self.datagram[:-TAG]), self.datagram[-TAG:])


class Connection:
    """`nonce` is the collector's, and must be new."""

    def __init__(self, key: bytes, request: Request, nonce: bytes) -> None:
        self.request = request
        self.id = nonce[:CONNECTION_ID]
        reply = _prefix(REPLY, REPLY_SIZE) + nonce
        self.reply = reply + _tag(key, request.datagram + reply)
        keys = HKDF(SHA256(), 2 * KEY, request.nonce + nonce, KEYS_INFO).derive(key)
        self._opening, self._sealing = AESCCM(keys[:KEY], TAG), AESCCM(keys[KEY:], TAG)
        self._sent = self._received = 0

    def seal(self, carried: bytes) -> bytes:
        self._sent += 1
        header = _prefix(FROM_COLLECTOR, HEADER + len(carried) + TAG) + self.id + self._sent.to_bytes(HEADER - COUNT_AT)
        return header + self._sealing.encrypt(header, carried, header)

    def open(self, datagram: bytes) -> bytes | None:
        """What it carries, if it is the board's, and later than any before."""
        header = datagram[:HEADER]
        count = int.from_bytes(header[COUNT_AT:])
        if len(datagram) < HEADER + TAG or count <= self._received:
            return None
        try:
            carried = self._opening.decrypt(header, datagram[HEADER:], header)
        except InvalidTag:
            return None
        self._received = count
        return carried


def _prefix(kind: int, size: int) -> bytes:
    return bytes([kind]) + size.to_bytes(PREFIX - 1)


def _tag(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")[:TAG]
