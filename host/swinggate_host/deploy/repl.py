"""A board's raw REPL. Only this module uses mpremote, whose Python interface changes between releases."""

import ast
import io
import struct
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport

from swinggate_common.errors import Failure
from swinggate_host.collector.ports import close_port, split_baud

PATIENCE = 20.0  # seconds, for one step
ENTRY_WAIT = 3.0
ENTRY_ATTEMPTS = 3
PIECE = 3072  # bytes of a file
ASKING = b"\x06"
BROKEN = (TransportError, OSError, struct.error, SyntaxError, ValueError)

# No watchdog can be stopped from Python, and a soft reset leaves it running. An RP2's has an ENABLE bit to clear.
STOP_WATCHDOG = """\
import machine, sys
if sys.platform == "rp2":
    machine.mem32[0x400DB000 if "RP2350" in getattr(sys.implementation, "_machine", "") else 0x4005B000] = 1 << 30
elif sys.platform == "esp32":
    machine.WDT(timeout=3600000)
"""
# The pause lets the host close the port first. One that is held open comes back under another name.
# Waits this short do not sleep, from which an RP2350 may not wake.
RESTART = "import machine, time\nfor _ in range(100): time.sleep_us(1000)\nmachine.reset()"


class NoRepl(Failure):
    """Nothing on the port answers as MicroPython does."""


class _Transport(SerialTransport):  # type: ignore[misc]
    def read_until(self, least: int, ending: bytes, timeout_overall: float | None = None, **options: Any) -> bytes:
        """Without an overall limit, a board that has restarted and chatters would be waited on for ever."""
        limit = timeout_overall or options.get("timeout", PATIENCE)
        received: bytes = super().read_until(least, ending, timeout_overall=limit, **options)
        return received


class Repl:
    """Calls the functions of `on_board.py`."""

    def __init__(self, port: str) -> None:
        self.port = port
        self.is_lost = False
        self._is_loaded = False
        with self._talking():
            self._transport = _Transport(*split_baud(port), timeout=ENTRY_WAIT)
            self._transport.serial.write_timeout = PATIENCE

    def enter(self) -> None:
        """Stops what is running, and frees its memory, timers and pins."""
        for _ in range(ENTRY_ATTEMPTS):
            with suppress(*BROKEN), redirect_stdout(io.StringIO()):
                for soft_reset in (False, True):  # boot.py may arm the watchdog again
                    self._transport.enter_raw_repl(soft_reset, ENTRY_WAIT * (1 + 2 * soft_reset))
                    self._transport.exec_raw(STOP_WATCHDOG)
                return
        self.is_lost = True
        raise NoRepl(f"MicroPython does not answer on {self.port}.")

    def evaluate(self, expression: str, setup: str = "") -> Any:
        with self._talking():
            self._transport.exec_raw_no_follow(f"{setup}\nprint(repr({expression}))")
            return self._result(PATIENCE)

    def call(self, function: str, *arguments: object, seconds: float = 0) -> Any:
        """`seconds` is how long it is meant to take."""
        with self._talking():
            self._begin(function, arguments)
            return self._result(PATIENCE + seconds)

    def write_files(self, files: dict[str, bytes], advance: Callable[[float], None]) -> None:
        """mpremote's own copy has the board compile a statement for each 256 bytes, which is several times slower."""
        pieces = {
            path: [b64encode(content[at : at + PIECE]) for at in range(0, len(content), PIECE)]
            for path, content in files.items()
        }
        stream = [piece for each in pieces.values() for piece in each]
        line = self._transport.serial
        with self._talking():
            self._begin("receive", ([(path, [len(piece) for piece in each]) for path, each in pieces.items()],))
            line.timeout = PATIENCE
            for sent, piece in enumerate(stream):
                answer = line.read(1)
                if answer == b"\x04":  # its output has ended, and a traceback follows
                    raise TransportExecError(b"", self._transport.read_until(1, b"\x04")[:-1].decode())
                if answer != ASKING:
                    raise TransportError("it stopped asking for data")
                line.write(piece)
                advance(sent / len(stream))
            self._result(PATIENCE)

    def restart(self, interrupt: bool = False) -> None:
        with suppress(*BROKEN), redirect_stdout(io.StringIO()):
            if interrupt:
                self._transport.enter_raw_repl(False, ENTRY_WAIT)
            self._transport.exec_raw_no_follow(RESTART)

    def close(self) -> None:
        close_port(self._transport.serial)

    def _begin(self, function: str, arguments: tuple[object, ...]) -> None:
        if not self._is_loaded:
            self._transport.exec(_on_board_source())
            self._is_loaded = True
        self._transport.exec_raw_no_follow(f"attend()\nprint(repr({function}(*{arguments!r})))")

    def _result(self, limit: float) -> Any:
        printed, traceback = self._transport.follow(limit)
        if traceback.startswith(b"Traceback"):
            raise TransportExecError(printed, traceback.decode())
        return ast.literal_eval(printed.decode().strip())

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            with redirect_stdout(io.StringIO()):  # mpremote prints what it did not expect
                yield
        except TransportExecError as error:
            cause = error.error_output.strip().rpartition("\n")[2]
            raise Failure(f"the board on {self.port} failed with {cause}.") from None
        except BROKEN:
            self.is_lost = True
            raise Failure(f"lost the board on {self.port}. Check its cable and its power, and try again.") from None


@contextmanager
def visiting(port: str) -> Iterator[Repl]:
    """The board is reset afterwards, however the visit ends, so that it is never left stopped."""
    repl, interrupted = Repl(port), False
    try:
        repl.enter()
        yield repl
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        if not repl.is_lost:
            repl.restart(interrupted)
        repl.close()


def _on_board_source() -> str:
    """Without its docstrings and annotations, which the board would take time to read."""
    tree = ast.parse(Path(__file__).with_name("on_board.py").read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(tree).replace("    ", " ")
