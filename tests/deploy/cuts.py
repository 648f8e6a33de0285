"""A deploy's flash after each of its erases and programs, which is what a power cut there would leave."""

import ast
import struct
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import serial

from swinggate.outputs.protocol import ASK_HELLO
from swinggate_host.cli import main
from swinggate_host.wire.frames import Deframer, Hello, command
from tests.deploy.boards import ADC, digest_of, edited, mpremote, run_for, with_plugin

OWN_MAIN = "print('my own program')\n"
SCENARIOS = ("blank board", "own main.py", "whole release", "failing release")

# Replays the journal under MicroPython's own littlefs, and prints the files after each operation.
READ_EACH_STATE = """
import binascii, struct, vfs
START, BLOCK = 0xA0000, 4096
flash = bytearray(open("before", "rb").read())
class Device:
    def readblocks(self, block, buffer, offset=0):
        at = START + block * BLOCK + offset
        buffer[:] = memoryview(flash)[at : at + len(buffer)]
    def writeblocks(self, *_):
        raise AssertionError
    def ioctl(self, request, _):
        return {4: (len(flash) - START) // BLOCK, 5: BLOCK}.get(request, 0)
def files(volume, folder):
    found = {}
    for name, kind, *_ in list(volume.ilistdir(folder + "/")):
        path = folder + "/" + name
        if kind == 0x4000:
            found.update(files(volume, path))
        else:
            content = volume.open(path, "rb").read()
            found[path] = content.decode().split()[0] if name in ("active", "trial") else binascii.crc32(content)
    return found
journal = open("journal", "rb")
while True:
    print(files(vfs.VfsLfs2(Device(), progsize=256), ""))
    if not (header := journal.read(8)):
        break
    at, size = struct.unpack("<II", header)
    journal.readinto(memoryview(flash)[at : at + size])
"""


@dataclass
class Recorded:
    before: bytes
    journal: bytes
    old: str  # what boots: a plan's digest, "own main.py" or "prompt"
    new: str

    def images(self):
        """After no operation, one, and so on."""
        flash, at = bytearray(self.before), 0
        yield bytes(flash)
        while at < len(self.journal):
            offset, size = struct.unpack_from("<II", self.journal, at)
            flash[offset : offset + size] = self.journal[at + 8 : at + 8 + size]
            at += 8 + size
            yield bytes(flash)

    def files(self, mpy32, folder):
        """Each image's files."""
        (folder / "before").write_bytes(self.before)
        (folder / "journal").write_bytes(self.journal)
        return [ast.literal_eval(line) for line in mpy32.run(READ_EACH_STATE, folder, heap="16m").splitlines()]


def deploy(gateway, board, *flags):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        return main(["deploy", str(gateway), "--port", board.port, "--discard-queue", *flags])


def record(pico, scenario, folder: Path, deployed_image=None):
    flash, journal = folder / "recorded.flash", folder / "recorded.journal"
    gateway, old = ADC, "prompt" if scenario == "blank board" else scenario
    if scenario.endswith("release"):
        flash.write_bytes(deployed_image)
        old, gateway = digest_of(ADC), folder / "new.toml"
        edited(gateway) if scenario == "whole release" else with_plugin(gateway, "import absent")
    with pico.serve(folder / "recorded", flash=flash, flash_journal=journal) as board:
        what_boots(board)
        if scenario == "own main.py":
            (folder / "own.py").write_text(OWN_MAIN)
            mpremote(board, "cp", folder / "own.py", ":main.py")
        before, skipped = flash.read_bytes(), journal.stat().st_size
        assert deploy(gateway, board, "--replace-main") == (scenario == "failing release")
    return Recorded(before, journal.read_bytes()[skipped:], old, digest_of(gateway))


def boot(pico, image, folder):
    (folder / "cut.flash").write_bytes(image)
    with pico.serve(folder / "cut", flash=folder / "cut.flash") as board:
        return what_boots(board)


def what_boots(board):
    """A plan's digest, "own main.py" or "prompt". A failure gives all that was printed."""
    deframer, received = Deframer(), b""
    deadline = time.monotonic() + 30
    with serial.Serial(board.port, timeout=0.05) as port:
        while time.monotonic() < deadline:
            piece = port.read(4096)
            received += piece
            for frame in deframer.feed(piece):
                if isinstance(frame, Hello):
                    return frame.description.plan
            if received.endswith(b">>> ") and b"Traceback" not in received:
                return "own main.py" if b"my own program" in received else "prompt"
            if not piece and board.seconds > 1.5:  # it may have spoken before the port was open
                port.write(command(ASK_HELLO, 0, 0))
                run_for(board, 0.2)
    return repr(received)
