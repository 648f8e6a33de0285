import argparse
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable, warn
from swinggate_host.commands.flag_types import count, period

if TYPE_CHECKING:
    from swinggate_host.collector.loop import Loop

REFRESH = 0.5  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", action="append", required=True, help="a serial port or a pyserial URL; repeats")
    add("--db", type=Path, required=True, metavar="FILE", help="the store, which is made if it is not there")
    add("--duration", type=period, metavar="D", help="stop after this long, such as 20s or 8h")
    add("--baud", type=count, default=115200, help="for a UART link (default 115200); PORT@BAUD sets one port's")
    add("--print-unit", action=_PrintUnit, nargs=0, help="print a systemd unit to adapt, and exit")


class _PrintUnit(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print((Path(__file__).parents[1] / "collector" / "swinggate-collect.service").read_text(), end="")
        parser.exit()


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.collector.loop import Loop

    with _stop_signals() as stopping, Loop(arguments.db, arguments.port, arguments.baud, warn) as loop:
        deadline = time.monotonic() + float(arguments.duration or "inf")
        with _display(loop) as show:
            while not stopping and time.monotonic() < deadline:
                loop.turn()
                show()
    collector = loop.collector
    for name, points in sorted(collector.stored.items()):
        print(printable(f"{name}: {points:,} points stored, {collector.lost[name]:,} lost"))
    if collector.failure:
        raise Failure(f"cannot write {arguments.db}: {collector.failure}. What was not stored was not acked.")
    for session in collector.sessions.values():
        if problem := session.problem or (session.link and session.link.refusal):
            raise UserError(printable(problem))
    if not collector.stored and not stopping:
        raise Failure("no gateway was heard. Check the port and the baud rate, or run `swinggate deploy`.")


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """The signals that have come. They stop the loop between turns, so that what has arrived is stored."""
    received: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGBREAK") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _display(loop: "Loop") -> Iterator[Callable[[], None]]:
    """A live table on a terminal. Elsewhere, a line when a gateway arrives."""
    if not sys.stdout.isatty():
        announced: dict[str, int] = {}

        def announce() -> None:
            for port, session in loop.collector.sessions.items():
                if (link := session.link) and link.admitted and announced.get(port) != link.since:
                    announced[port] = link.since
                    print(printable(f"collecting {link.name} on {port}"), file=sys.stderr)

        yield announce
        return

    from rich.live import Live

    from swinggate_host.collector.live import live_view

    with Live(auto_refresh=False, transient=True, redirect_stderr=sys.stderr.isatty()) as live:
        due = 0.0

        def refresh() -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + REFRESH
                live.update(live_view(loop, live.console.height), refresh=True)

        yield refresh
