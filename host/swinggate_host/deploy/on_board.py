# mypy: disable-error-code="attr-defined"
"""Runs on the board, from RAM. `repl.py` sends this source and calls its functions; the host never imports it."""

import hashlib
import os
import sys
import time
from binascii import a2b_base64, b2a_base64

import machine

UNATTENDED_MS = 60000
attended = time.ticks_ms()


def attend() -> None:
    global attended
    attended = time.ticks_ms()


def restart_if_unattended(_: object) -> None:
    """A board whose host has gone runs what it ran before."""
    if time.ticks_diff(time.ticks_ms(), attended) > UNATTENDED_MS:
        machine.reset()


# Set once: on an ESP32 with MicroPython 1.26 to 1.28, the 255th `init` stops the clock (micropython#19162).
timer = machine.Timer(-1 if sys.platform == "rp2" else 0)
timer.init(mode=timer.PERIODIC, period=1000, callback=restart_if_unattended)


def names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def first_line(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.readline(100).strip()
    except OSError:
        return b""


def digests(path: str) -> dict[str, str]:
    """The SHA-256 of a file, or of each file under a folder."""
    try:
        is_folder = os.stat(path)[0] & 0x4000
    except OSError:
        return {}
    if is_folder:
        found = {}
        for name in os.listdir(path):
            found.update(digests(path + "/" + name))
        return found
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(1024):
            digest.update(piece)
    return {path: digest.digest().hex()}


def digests_of(paths: list[str]) -> list[str]:
    return [digests(path)[path] for path in paths]


def size_of_files(folder: str) -> int:
    return sum(entry[3] for entry in os.ilistdir(folder))


def room() -> tuple[int, int]:
    """The size of a block, and how many are free."""
    facts = os.statvfs("/")
    return facts[0], facts[3]


def remove(path: str) -> None:
    if os.stat(path)[0] & 0x4000:
        for name in os.listdir(path):
            remove(path + "/" + name)
        os.rmdir(path)
    else:
        os.remove(path)


def make_folders(paths: list[str]) -> None:
    for path in paths:
        try:
            os.stat(path)
        except OSError:
            os.mkdir(path)


def copy(pairs: list[tuple[str, str]]) -> None:
    for source, target in pairs:
        with open(source, "rb") as old, open(target, "wb") as new:
            while piece := old.read(1024):
                new.write(piece)


def receive(files: list[tuple[str, list[int]]]) -> None:
    """Each file comes in pieces of the given sizes. A piece is asked for, since an ESP32 drops what is not read.

    It is base64, so that Ctrl-C can stay on: a host that dies here cannot lock the next one out.
    """
    for path, sizes in files:
        with open(path, "wb") as file:
            for size in sizes:
                attend()
                sys.stdout.write("\x06")
                file.write(a2b_base64(sys.stdin.buffer.read(size)))


def rename(source: str, target: str) -> None:
    os.rename(source, target)


def sniff(port: tuple[int, int, int, int], most: int, limit_ms: int, burst_ms: int) -> list[tuple[int, bytes]]:
    """Timed pieces, until there are `most` bytes, the limit passes, or `burst_ms` has passed since the first."""
    number, baud, tx, rx = port
    uart = machine.UART(number, baudrate=baud, tx=machine.Pin(tx), rx=machine.Pin(rx), rxbuf=4096, timeout=0)
    began = time.ticks_ms()
    pieces: list[tuple[int, bytes]] = []
    while most > 0 and (now := time.ticks_diff(time.ticks_ms(), began)) < limit_ms:
        if waiting := uart.any():
            limit_ms = limit_ms if pieces else min(limit_ms, now + burst_ms)
            pieces.append((now, b2a_base64(uart.read(waiting), newline=False)))
            most -= waiting
        attend()
        time.sleep_us(1000)  # a longer wait sleeps, and an RP2350 may not wake
    uart.deinit()
    return pieces
