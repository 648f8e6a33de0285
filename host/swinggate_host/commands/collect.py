import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable, stop_signals, warn
from swinggate_host.commands.flag_types import address, count, period
from swinggate_host.commands.view_flags import add_view_flag

if TYPE_CHECKING:
    from swinggate_host.collector.loop import Loop
    from swinggate_host.collector.transport import Transport

REFRESH = 0.5  # seconds
EVERY_ADDRESS = ("0.0.0.0", 7700)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", action="append", default=[], help="a serial port or a pyserial URL; repeats")
    add(
        "--listen",
        type=partial(address, usual=EVERY_ADDRESS),
        metavar="[HOST:]PORT",
        help="a UDP port for Wi-Fi gateways (default: on every address)",
    )
    add("--secrets", type=Path, metavar="FILE", help="their keys (default: secrets.toml, in this folder)")
    add("--db", type=Path, required=True, metavar="FILE", help="the store, which is made if it is not there")
    add("--duration", type=period, metavar="D", help="stop after this long, such as 20s or 8h")
    add("--keep", type=period, metavar="D", help="remove points older than this, such as 400d (default: keep all)")
    add_view_flag(parser, "serve the live page too")
    add("--baud", type=count, default=115200, help="for a UART link (default 115200); PORT@BAUD sets one port's")
    add("--print-unit", action=_PrintUnit, nargs=0, help="print a systemd unit to adapt, and exit")


class _PrintUnit(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print((Path(__file__).parents[1] / "collector" / "swinggate-collect.service").read_text(), end="")
        parser.exit()


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.collector.loop import Loop
    from swinggate_host.collector.retention import keeping
    from swinggate_host.view.beside import viewing

    if not arguments.port and not arguments.listen:
        raise UserError("say where the gateways are, with `--port PORT`, or `--listen PORT` for Wi-Fi.")
    if arguments.secrets and not arguments.listen:
        raise UserError("`--secrets` is for Wi-Fi gateways. Add `--listen PORT`, or leave it out.")
    with (
        stop_signals() as stopping,
        _listening(arguments) as radio,
        Loop(arguments.db, arguments.port, arguments.baud, warn, radio) as loop,
        keeping(arguments.db, arguments.keep, warn),
        viewing(arguments.db, arguments.view),
    ):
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
        suspects = "the port and the baud rate" if arguments.port else "its `collector`, and this computer's firewall"
        raise Failure(f"no gateway was heard. Check {suspects}, or run `swinggate deploy`.")


@contextmanager
def _listening(arguments: argparse.Namespace) -> Iterator[list["Transport"]]:
    if not arguments.listen:
        yield []
        return

    from swinggate_host.collector.udp import UdpTransport
    from swinggate_host.secrets_file import FILE_NAME

    with closing(UdpTransport(arguments.listen, arguments.secrets or Path(FILE_NAME), warn)) as transport:
        print("listening on UDP {}:{}".format(*transport.address), file=sys.stderr, flush=True)
        yield [transport]


@contextmanager
def _display(loop: "Loop") -> Iterator[Callable[[], None]]:
    """A live table on a terminal. Elsewhere, a line when a gateway arrives."""
    if not sys.stdout.isatty():
        announced: WeakSet[object] = WeakSet()

        def announce() -> None:
            for port, session in loop.collector.sessions.items():
                if (link := session.link) and link.admitted and link not in announced:
                    announced.add(link)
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
