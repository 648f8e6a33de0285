"""AES-CCM (RFC 3610) over `cryptolib`'s AES in ECB mode, in place and without the heap.

Each call of AES takes two blocks: the next of the CBC-MAC, and the counter block whose key stream is needed next.
A nonce has 13 bytes. A message has under 4,080, and follows 1 to 14 bytes of associated data.
"""

from __future__ import annotations

from typing import Any

from swinggate.shim import const, micropython, ptr8

_BLOCK = const(16)
_COUNTER = const(2 * _BLOCK - 1)
_NONCE = const(13)
_TWO_LENGTH_BYTES = const(1)
_HAS_ASSOCIATED = const(64)


@micropython.viper
def _begin(blocks: ptr8, buffer: ptr8, nonce_at: int, length: int, tag_size: int) -> None:
    blocks[0] = _HAS_ASSOCIATED | (tag_size - 2) << 2 | _TWO_LENGTH_BYTES
    blocks[_BLOCK] = _TWO_LENGTH_BYTES
    at = 0
    while at < _NONCE:
        byte = buffer[nonce_at + at]
        at += 1
        blocks[at] = byte
        blocks[_BLOCK + at] = byte
    blocks[_BLOCK - 2] = length >> 8
    blocks[_BLOCK - 1] = length & 255


@micropython.viper
def _associate(blocks: ptr8, results: ptr8, buffer: ptr8, stop: int, count: int) -> None:
    blocks[0] = results[0]
    blocks[1] = results[1] ^ count
    at = stop - count
    to = 2
    while to < _BLOCK:
        byte = results[to] & 255
        if at < stop:
            byte ^= buffer[at] & 255
        blocks[to] = byte
        at += 1
        to += 1


@micropython.viper
def _cipher(blocks: ptr8, results: ptr8, buffer: ptr8, at: int, stop: int, opening: int) -> None:
    """Encrypts or decrypts one block. The MAC takes its plain text: `opening` is 255 if that is the result, or 0."""
    to = 0
    while to ^ _BLOCK:
        byte = results[to] & 255
        if stop ^ at:
            stream = results[_BLOCK + to] & 255
            byte ^= buffer[at] & 255 ^ stream & opening
            buffer[at] = buffer[at] & 255 ^ stream
            at += 1
        blocks[to] = byte
        to += 1


@micropython.viper
def _swap_tag(results: ptr8, buffer: ptr8, at: int, size: int) -> int:
    """Writes the tag. Returns 0 if it was there already, and takes as long either way."""
    differences = 0
    to = 0
    while to < size:
        byte = (results[to] ^ results[_BLOCK + to]) & 255
        differences |= byte ^ buffer[at + to] & 255
        buffer[at + to] = byte
        to += 1
    return differences


class Ccm:
    def __init__(self, associated: int, tag_size: int) -> None:
        self.associated = associated
        self.tag_size = tag_size
        self.blocks = bytearray(2 * _BLOCK)
        self.results = bytearray(2 * _BLOCK)

    def seal(self, aes: Any, buffer: bytearray, nonce_at: int, at: int, stop: int) -> None:
        """Encrypts the message from `at` to `stop`, and puts its tag after it."""
        _begin(self.blocks, buffer, nonce_at, stop - at, self.tag_size)
        self._run(aes, buffer, at, stop, 0)

    def open(self, aes: Any, buffer: bytearray, nonce_at: int, at: int, stop: int) -> bool:
        """Decrypts it. Unless this returns true, the bytes must not be used."""
        _begin(self.blocks, buffer, nonce_at, stop - at, self.tag_size)
        return not self._run(aes, buffer, at, stop, 255)

    def _run(self, aes: Any, buffer: bytearray, at: int, stop: int, opening: int) -> int:
        blocks, results = self.blocks, self.results
        aes.encrypt(blocks, results)
        _associate(blocks, results, buffer, at, self.associated)
        while at < stop:
            blocks[_COUNTER] += 1
            aes.encrypt(blocks, results)
            _cipher(blocks, results, buffer, at, stop, opening)
            at += _BLOCK
        blocks[_COUNTER] = 0
        aes.encrypt(blocks, results)
        return _swap_tag(results, buffer, stop, self.tag_size)
