"""The emulated Pico's process, and the commands that it takes while it runs."""

import json
import os
import subprocess
from pathlib import Path

MAIN = Path(__file__).parent / "pico" / "main.mjs"
UNIQUE_ID = "e661385283457a2d"


class BoardError(RuntimeError):
    """A script raised an exception, or its runtime failed."""


class Emulator:
    """A powered board whose USB serial port is the descriptor `serial_fd`. Close it to switch it off.

    `uart_baud` fixes the rate at which `uart` is sent; by default it follows the firmware's. `uart_output` receives
    what UART0 sends. Turn `fast_path` off to leave every instruction to rp2040js. `flash_journal` receives, for each
    erase and program, its offset and length as two little-endian words, and then the bytes that it left. A paced board
    keeps `seconds`, as a little-endian double, at the start of the file `clock`. `slave` puts an RS-485 device on
    UART0: `direction` is its transceiver's GPIO, and `replies` maps each request to its reply, in hex.
    An erase takes 45 ms and sometimes 400, or else always `erase_seconds`; with 0, programs take no time either.

    `pins` drives GPIOs, which start high. Each has a list of `(seconds, edges)`: it changes so many times, each that
    long after the last, from when the firmware sets it up.
    """

    port: str
    """The path to open, when the board is served on a pty."""

    def __init__(
        self,
        cache: Path,
        serial_fd: int,
        *,
        paced: bool,
        adc: Path | None = None,
        uart: Path | None = None,
        flash: Path | None = None,
        flash_journal: Path | None = None,
        erase_seconds: float | None = None,
        clock: Path | None = None,
        uart_baud: int | None = None,
        uart_output: Path | None = None,
        slave: dict | None = None,
        pins: dict[int, list[tuple[float, int]]] | None = None,
        unique_id: str = UNIQUE_ID,
        fast_path: bool = True,
    ):
        if len(bytes.fromhex(unique_id)) != 8:
            raise ValueError("unique_id must be 16 hexadecimal digits")
        settings = {
            "serialFd": serial_fd,
            "paced": paced,
            "adc": adc,
            "uart": uart,
            "flash": flash,
            "flashJournal": flash_journal,
            "eraseSeconds": erase_seconds,
            "clock": clock,
            "uartBaud": uart_baud,
            "uartOutput": uart_output,
            "slave": slave,
            "pins": pins,
            "uniqueId": unique_id,
            "fastPath": fast_path,
        }
        commands, self._commands = os.pipe()
        os.set_blocking(commands, False)
        os.set_blocking(serial_fd, False)
        try:
            self._process = subprocess.Popen(
                ["node", MAIN, json.dumps(settings, default=os.fspath)],
                env={**os.environ, "SWINGGATE_EMULATORS": str(cache)},
                stdin=commands,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[serial_fd],
                text=True,
            )
        finally:
            os.close(commands)

    def cut_power(self) -> None:
        """Restart the board now, keeping only its flash."""
        self._ask(cutPower=True)

    def cut_power_after(self, n_flash_operations: int | None) -> None:
        """Cut the power once, right after that many more erases and programs. None calls it off."""
        if n_flash_operations == 0:
            self._ask(cutPower=True, cutPowerAfter=None)
        else:
            self._ask(cutPowerAfter=n_flash_operations)

    def cut_power_during(self, flash_operation: int) -> None:
        """Cut the power once, leaving that erase or program from now partly done. The next is 1."""
        self._ask(cutPowerAfter=flash_operation, tears=True)

    def suspend_usb(self, seconds: float) -> None:
        """The host sleeps for this long, from now. To a powered board, a pulled cable looks the same."""
        self._ask(hostSleeps=seconds)

    @property
    def flash_operations(self) -> int:
        """Erases and programs so far, over all boots. Formatting a blank flash takes a few."""
        return self._ask()["flashOperations"]

    @property
    def flash_wear(self) -> dict[int, int]:
        """Erases so far, by the number of the chip's 4 KiB sector."""
        return {int(sector): erases for sector, erases in self._ask()["flashWear"].items()}

    @property
    def boots(self) -> int:
        """One, plus the resets and power cuts so far."""
        return self._ask()["boots"]

    @property
    def power_cuts(self) -> int:
        return self._ask()["powerCuts"]

    @property
    def seconds(self) -> float:
        """Emulated time so far, over all boots."""
        return self._ask()["seconds"]

    @property
    def seconds_asleep(self) -> float:
        """The part of `seconds` that the core spent waiting for an event or an interrupt."""
        return self._ask()["secondsAsleep"]

    def failure(self) -> BoardError:
        """Wait for the process to end, which it does only on a fault, and describe that."""
        return BoardError(f"the emulated Pico stopped: {self._process.stderr.read().strip()}")

    def close(self) -> None:
        # Flash and UART output are written through, so there is nothing to wait for.
        with self._process:
            self._process.kill()
        os.close(self._commands)

    def _ask(self, **command) -> dict:
        try:
            os.write(self._commands, json.dumps(command).encode() + b"\n")
        except BrokenPipeError:
            raise self.failure() from None
        reply = self._process.stdout.readline()
        if not reply:
            raise self.failure()
        return json.loads(reply)
