"""Serves an emulated Pico on a pty until interrupted."""

import argparse
import signal
import sys
from contextlib import suppress
from pathlib import Path

from emulators.emulator import UNIQUE_ID, BoardError
from emulators.runtimes import NotBuiltError, Pico


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m emulators.serve", description=__doc__)
    parser.add_argument("--port", dest="link", metavar="PATH", type=Path, required=True, help="where to link the pty")
    parser.add_argument("--adc", metavar="FILE", type=Path, help="12-bit integers, one for each conversion, looped")
    parser.add_argument("--uart", metavar="FILE", type=Path, help="bytes sent to UART0 after each reset")
    parser.add_argument("--uart-baud", metavar="N", type=int, help="the sender's rate (default: the firmware's)")
    parser.add_argument("--uart-output", metavar="FILE", type=Path, help="receives what UART0 sends")
    parser.add_argument("--flash", metavar="FILE", type=Path, help="keeps the board's files between runs")
    parser.add_argument("--unique-id", metavar="HEX", default=UNIQUE_ID, help="the board's 8-byte identity")
    options = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), Pico().serve(**vars(options)) as board:
            print(f"An emulated Pico is on {board.port}. Ctrl-C stops it.", flush=True)
            raise board.failure()
    except (BoardError, NotBuiltError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
