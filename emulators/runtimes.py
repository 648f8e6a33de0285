"""Runs scripts on real MicroPython, for tests and benchmarks. `build.sh` builds the runtimes."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from mmap import mmap
from pathlib import Path

from emulators.board_time import board_time
from emulators.emulator import BoardError, Emulator

FLASH_ADDRESS = 0x1000_0000
FLASH_SIZE = 2 << 20
END_OF_SCRIPT = b"<end of script 5d1c>"
RAW_REPL = b"\x01"
END_OF_TEXT = b"\x04"
EXECUTABLES = {"armv6m": "mpy32", "armv7m": "mpy32", "xtensawin": "mpy-xtensawin", "rv32imc": "mpy-rv32imc"}


class NotBuiltError(RuntimeError):
    """The runtimes are not in the cache."""


def built_cache() -> Path:
    """The folder that `build.sh` has filled."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("SWINGGATE_EMULATORS") or user_cache / "swinggate" / "emulators")
    if not (cache / "built-from").is_file():
        raise NotBuiltError("run `make emulators`")
    return cache.resolve()


class Mpy32:
    """32-bit MicroPython that runs code compiled for `architecture`, with a board's small ints but no peripherals.

    On Arm it is the unix port, with double floats. Otherwise it is the port in `esp32/`, with single ones.
    """

    def __init__(self, architecture: str = "armv6m"):
        self.architecture = architecture
        self.executable = built_cache() / EXECUTABLES[architecture]

    def run(self, script: str, folder: Path, heap: str = "1m", timeout: float = 120) -> str:
        """Run the script in `folder`, from which it can import, and return what it printed."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "script.py")
            path.write_text(script, encoding="utf-8")
            result = subprocess.run(
                [self.executable, "-X", f"heapsize={heap}", path],
                cwd=folder,
                env={**os.environ, "MICROPYPATH": f"{Path(folder).resolve()}:.frozen"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
            )
        if result.returncode:
            printed = _text(result.stdout + result.stderr)
            raise BoardError(f"{self.executable.name} exited with {result.returncode}:\n{printed}")
        return _text(result.stdout)


class Pico:
    """The RPI_PICO firmware on an emulated RP2040.

    Both methods take these files, and pass any further options to `Emulator`:
    `adc` holds 12-bit integers, one for each conversion, and loops; `uart` is sent to UART0 once.
    Both start again at each reset.
    """

    architecture = "armv6m"

    def __init__(self):
        self._cache = built_cache()

    def run(
        self,
        script: str,
        folder: Path,
        adc: Path | None = None,
        uart: Path | None = None,
        timeout: float = 120,
        **options,
    ) -> str:
        """Copy `folder` to a blank board, run the script, and return what it printed. Sleeps take no real time."""
        image, command = _stage(script, Path(folder))
        host, device = socket.socketpair()
        with host, device, tempfile.NamedTemporaryFile() as flash:
            Path(flash.name).write_bytes(image)
            host.sendall(RAW_REPL + command + END_OF_TEXT)
            emulator = Emulator(
                self._cache, device.fileno(), paced=False, adc=adc, uart=uart, flash=flash.name, **options
            )
            device.close()
            with closing(emulator):
                printed, traceback = _await_result(host, emulator, timeout)
        if traceback:
            raise BoardError(f"the script failed on the Pico:\n{printed}{traceback}")
        return printed

    @contextmanager
    def serve(
        self, link: Path, adc: Path | None = None, uart: Path | None = None, flash: Path | None = None, **options
    ) -> Iterator[Emulator]:
        """Run a board in real time, with its USB port on a pty symlinked at `link`. `flash` keeps its files.

        Where the board falls behind real time, so do this process's clocks.
        """
        import tty  # Not on Windows, where this module must still load for its tests to skip.

        link = Path(link)
        with ExitStack() as cleanup:
            # Holding the host's end open lets programs come and go without hanging up the pty.
            device, host = os.openpty()
            cleanup.callback(os.close, device)
            cleanup.callback(os.close, host)
            tty.setraw(host)
            clock = cleanup.enter_context(tempfile.NamedTemporaryFile())
            clock.truncate(8)
            files = {"adc": adc, "uart": uart, "flash": flash, "clock": clock.name}
            board = Emulator(self._cache, device, paced=True, **files, **options)
            cleanup.callback(board.close)
            board.cut_power_after(None)  # Any answer shows that it has started.
            cleanup.enter_context(board_time.following(cleanup.enter_context(mmap(clock.fileno(), 8))))
            if link.is_symlink():
                link.unlink()
            link.symlink_to(os.ttyname(host))
            cleanup.callback(link.unlink, missing_ok=True)
            board.port = str(link)
            yield board


def _stage(script: str, folder: Path) -> tuple[bytes, bytes]:
    """A flash image, and the REPL command that unpacks the folder from it and runs the script.

    Both lie past the end of the chip, where the board reads them in place: no slow transfer, and no heap.
    """
    image = bytearray(b"\xff" * FLASH_SIZE)

    def place(content: bytes) -> str:
        address = FLASH_ADDRESS + len(image)
        image.extend(content)
        return f"__import__('uctypes').bytearray_at({address}, {len(content)})"

    if not folder.is_dir():
        raise NotADirectoryError(folder)
    unpack = ["import os"]
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if "__pycache__" in name.parts:
            continue
        if path.is_dir():
            unpack.append(f"os.mkdir({str(name)!r})")
        elif path.is_file():
            unpack.append(f"with open({str(name)!r}, 'wb') as file: file.write({place(path.read_bytes())})")
    unpacker = place("\n".join(unpack).encode())
    command = (
        f"try:\n exec({unpacker}, {{}})\n __import__('gc').collect()\n exec({place(script.encode())})\n"
        f"finally:\n print({END_OF_SCRIPT.decode()!r}, end='')\n"
    )
    return bytes(image), command.encode()


def _await_result(host: socket.socket, emulator: Emulator, timeout: float) -> tuple[str, str]:
    """The raw REPL answers `OK`, the output, Ctrl-D, any traceback, and Ctrl-D again."""
    deadline = time.monotonic() + timeout
    received = bytearray()
    while (end := received.rfind(END_OF_SCRIPT)) < 0 or received.count(END_OF_TEXT, end) < 2:
        if time.monotonic() > deadline:
            raise TimeoutError(f"the script ran for over {timeout} s on the Pico:\n{_text(received[-2000:])}")
        host.settimeout(0.5)
        with suppress(TimeoutError):
            try:
                chunk = host.recv(1 << 16)
            except ConnectionResetError:
                chunk = b""
            if not chunk:
                raise emulator.failure()
            received += chunk
    printed = received[:end].partition(b">OK")[2]
    return _text(printed), _text(received[end:].split(END_OF_TEXT)[1])


def _text(output: bytes) -> str:
    return output.decode(errors="replace").replace("\r\n", "\n")
