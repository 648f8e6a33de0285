import argparse
import os
import selectors
import signal
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from swinggate_common.errors import UserError
from swinggate_host.commands import flag_types

LAST_PORT = 65535
LARGEST_FEED = 64 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gateways", nargs="+", type=Path, metavar="GATEWAY.toml", help="a board is served for each")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--pty", type=Path, metavar="PATH", help="link a pty here; several get PATH1, PATH2 and so on")
    where.add_argument(
        "--listen", type=int, default=0, metavar="PORT", help="the first TCP port on 127.0.0.1 (default: any free)"
    )
    parser.add_argument("--adc", type=Path, metavar="FILE", help="12-bit integers, one for each conversion, in a loop")
    parser.add_argument("--uart", type=Path, metavar="FILE", help="bytes that each sensor's UART receives, once")
    parser.add_argument("--duration", type=flag_types.period, metavar="D", help="stop after this long, such as 30s")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.plan.planner import make_plan
    from swinggate_host.serving import Cable, PtyCable, SocketCable, serve, simulated_board
    from swinggate_host.simulation.generated_sensors import generated_sensors

    gateways = [load_gateway(path) for path in arguments.gateways]
    plans = [make_plan(gateway) for gateway in gateways]
    if not 0 <= arguments.listen <= LAST_PORT + 1 - len(plans):
        raise UserError(f"--listen: ports go from 1 to {LAST_PORT}, and each board takes one. Choose another.")
    feeds: dict[str, Any] = {}
    if arguments.adc:
        feeds["adc"] = _read_counts(arguments.adc)
    if arguments.uart:
        feeds["uart"] = _read(arguments.uart)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as cleanup, suppress(KeyboardInterrupt):
        selector = cleanup.enter_context(selectors.DefaultSelector())
        cables: list[Cable] = []
        for number, plan in enumerate(plans):
            sensors = {} if arguments.uart else {"uart": generated_sensors(gateways[number], plan)}
            # A board keeps no files between runs, so only true randomness tells its boots apart.
            board = simulated_board(plan, clock=time.monotonic, urandom=os.urandom, **feeds, **sensors)
            if arguments.pty:
                link = Path(f"{arguments.pty}{number + 1}") if len(plans) > 1 else arguments.pty
                cables.append(PtyCable(board, selector, link))
            else:
                cables.append(SocketCable(board, selector, arguments.listen and arguments.listen + number))
            cleanup.enter_context(closing(cables[-1]))
            print(f"{plan.header.name}: {cables[-1].address}", flush=True)
        end = time.monotonic() + float(arguments.duration or "inf")
        serve(cables, selector, lambda: time.monotonic() >= end)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FEED + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > LARGEST_FEED:
        raise UserError(f"{path} is over 64 MB, the largest feed. Use a part of it.")
    return content


def _read_counts(path: Path) -> list[int]:
    words = _read(path).decode("utf-8-sig", errors="replace").split()
    for word in words or [""]:
        if not (word.isdecimal() and len(word) < 9 and int(word) <= 4095):
            raise UserError(f"{path}: found {word[:40]!r}. Write integers from 0 to 4095, one on each line.")
    return list(map(int, words))
