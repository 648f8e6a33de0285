"""The board's AES-CCM and HMAC against RFC 3610's vectors and the host's libraries, on every runtime."""

import hmac
from random import Random

from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from swinggate.wifi.datagrams import MOST_CARRIED
from swinggate_host.release.compiler import compile_modules, write_files
from swinggate_sim.board.network import Aes

RFC_3610 = {  # by the packet's length: its nonce, and all that follows its 8 bytes in the clear
    31: ("00000003020100a0a1a2a3a4a5", "588c979a61c663d2f066d0c2c0f989806d5f6b61dac38417e8d12cfdf926e0"),
    32: ("00000004030201a0a1a2a3a4a5", "72c91a36e135f8cf291ca894085c87e3cc15c439c9e43a3ba091d56e10400916"),
    33: ("00000005040302a0a1a2a3a4a5", "51b1e5f44a197d1da46b0f8e2d282ae871e838bb64da8596574adaa76fbd9fb0c5"),
}
CHECKS = """
from swinggate.wifi.ccm import Ccm
from swinggate.wifi.connection import hmac

def check(aes, lock, unlock, cases):
    for key, nonce, associated, message, sealed, digest in cases:
        assert hmac(key, message) == digest
        ccm, cipher = Ccm(len(associated), len(sealed) - len(message)), aes(key, 1)
        at = len(nonce + associated)
        stop = at + len(message)
        buffer = bytearray(nonce + associated + message + bytes(len(sealed) - len(message)) + b"end")
        lock()
        ccm.seal(cipher, buffer, 0, at, stop)
        unlock()
        assert buffer == nonce + associated + sealed + b"end"
        for place in (0, at - 1, at, stop - 1, stop, len(buffer) - 4):
            changed = bytearray(buffer)
            changed[place] ^= 128
            assert not ccm.open(cipher, changed, 0, at, stop)
        lock()
        is_intact = ccm.open(cipher, buffer, 0, at, stop)
        unlock()
        assert is_intact and buffer[at:stop] == message
    return len(cases)
"""
WITH_CRYPTOLIB = "import cryptolib, micropython as m\nprint(check(cryptolib.aes, m.heap_lock, m.heap_unlock, {}))"
WITH_A_TABLE = """
class Aes:
    def __init__(self, key, mode):
        self.key = key
    def encrypt(self, source, target):
        for at in (0, 16):
            found = TABLE.index(self.key[:2] + source[at : at + 16]) + 18
            target[at : at + 16] = TABLE[found : found + 16]
with open("table", "rb") as file:
    TABLE = file.read()
print(check(Aes, int, int, {}))
"""


def cases(lengths):
    random = Random(3610)
    found = [
        (bytes(range(0xC0, 0xD0)), bytes.fromhex(nonce), bytes(range(8)), bytes(range(8, size)), bytes.fromhex(sealed))
        for size, (nonce, sealed) in RFC_3610.items()
    ]
    for length in lengths:
        key, nonce, associated, message = map(random.randbytes, (16, 13, 1 + length % 14, length))
        found.append((key, nonce, associated, message, AESCCM(key).encrypt(nonce, message, associated)))
    return [(*case, hmac.digest(case[0], case[3], "sha256")) for case in found]


FEW = cases([0, 1, 15, 16, 17, 255, 256, MOST_CARRIED])


def on_cpython(aes, given):
    names = {}
    exec(CHECKS, names)
    return names["check"](aes, int, int, given)


def test_on_cpython():
    assert on_cpython(Aes, cases([*range(100), MOST_CARRIED])) == 104


def run_on(runtime, script, folder):
    write_files(compile_modules({"checks": CHECKS}, runtime.architecture), folder)
    return int(runtime.run(f"from checks import check\n{script}", folder))


def test_on_micropython(mpy32, tmp_path):
    """A runtime with no AES still runs the kernels, with the blocks that CPython's AES gave."""
    table = {}

    class Recording(Aes):
        def __init__(self, key, mode):
            super().__init__(key, mode)
            self.key = key

        def encrypt(self, source, target):
            super().encrypt(source, target)
            table.update({self.key[:2] + source[at : at + 16]: bytes(target[at : at + 16]) for at in (0, 16)})

    given = FEW if "arm" in mpy32.architecture else FEW[:-1]
    on_cpython(Recording, given)
    (tmp_path / "table").write_bytes(b"".join(map(b"".join, table.items())))
    script = WITH_CRYPTOLIB if "arm" in mpy32.architecture else WITH_A_TABLE
    assert run_on(mpy32, script.format(given), tmp_path) == len(given)


def test_on_the_pico(pico, tmp_path):
    assert run_on(pico, WITH_CRYPTOLIB.format(FEW), tmp_path) == len(FEW)
