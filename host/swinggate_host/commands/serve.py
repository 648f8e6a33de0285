import argparse
import os
import re
import selectors
import socket
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from swinggate_common.errors import UserError
from swinggate_common.terminal import stop_signals
from swinggate_host.commands import flag_types
from swinggate_host.commands.flag_types import LAST_PORT

if TYPE_CHECKING:
    from swinggate_host.gateway_file import GatewayFile
    from swinggate_host.plan.planner import Plan
    from swinggate_sim.board import SimulatedBoard
    from swinggate_sim.board.network import Address
    from swinggate_sim.board.radio import Radio

LOOPBACK = "127.0.0.1"
LARGEST_FEED = 64 << 20
PASS = 0.001  # seconds, as on a Pico. A pass reads only a few bytes of a deploy


class _Wifi(NamedTuple):
    radio: "Radio"
    collector: "Address"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gateways", nargs="+", type=Path, metavar="GATEWAY.toml", help="a board is served for each")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--pty", type=Path, metavar="PATH", help="link a pty here; several get PATH1, PATH2 and so on")
    where.add_argument(
        "--listen", type=int, default=0, metavar="PORT", help="the first TCP port on 127.0.0.1 (default: any free)"
    )
    parser.add_argument(
        "--collector",
        metavar="HOST:PORT",
        help="where Wi-Fi gateways send (default: this computer, at the file's port)",
    )
    parser.add_argument("--adc", type=Path, metavar="FILE", help="12-bit integers, one for each conversion, in a loop")
    parser.add_argument("--uart", type=Path, metavar="FILE", help="bytes that each sensor's UART receives, once")
    parser.add_argument("--duration", type=flag_types.period, metavar="D", help="stop after this long, such as 30s")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.plan.planner import make_plan
    from swinggate_host.serving import Antenna, Cable, PtyCable, SocketCable, serve

    gateways = [load_gateway(path) for path in arguments.gateways]
    plans = [make_plan(gateway) for gateway in gateways]
    if not 0 <= arguments.listen <= LAST_PORT + 1 - len(plans):
        raise UserError(f"--listen: ports go from 1 to {LAST_PORT}, and each board takes one. Choose another.")
    wifi = [_wifi_of(gateway, plan, arguments.collector) for gateway, plan in zip(gateways, plans, strict=True)]
    if arguments.collector and not any(wifi):
        raise UserError('--collector: no gateway here has `port = "wifi"`. Leave it out.')
    feeds: dict[str, Any] = {}
    if arguments.adc:
        feeds["adc"] = _read_counts(arguments.adc)
    if arguments.uart:
        feeds["uart"] = _read(arguments.uart)
    with ExitStack() as cleanup, stop_signals() as stops:
        selector = cleanup.enter_context(selectors.DefaultSelector())
        cables: list[Cable] = []
        antennas: list[Antenna] = []
        for number, (gateway, plan, link) in enumerate(zip(gateways, plans, wifi, strict=True)):
            if link:
                antennas.append(cleanup.enter_context(closing(Antenna(link.radio, selector, link.collector))))
            board = _board(arguments.gateways[number], gateway, plan, feeds | ({"radio": link.radio} if link else {}))
            if arguments.pty:
                path = Path(f"{arguments.pty}{number + 1}") if len(plans) > 1 else arguments.pty
                cables.append(PtyCable(board, selector, path))
            else:
                cables.append(SocketCable(board, selector, arguments.listen and arguments.listen + number))
            cleanup.enter_context(closing(cables[-1]))
            sending = " (its console), sending to UDP {}:{}".format(*link.collector) if link else ""
            print(f"{plan.header.name}: {cables[-1].address}{sending}", flush=True)
        end = time.monotonic() + float(arguments.duration or "inf")
        serve(cables, selector, lambda: bool(stops) or time.monotonic() >= end, antennas)


def _board(path: Path, gateway: "GatewayFile", plan: "Plan", given: dict[str, Any]) -> "SimulatedBoard":
    """It runs in real time, on made-up sensors where none is given."""
    from swinggate_host.deploy.simulated import accept_deploys, deployed_flash
    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.plan.planner import make_plan
    from swinggate_host.serving import simulated_board
    from swinggate_host.simulation.generated_sensors import generated_pins, generated_sensors

    board = simulated_board(
        plan,
        clock=time.monotonic,
        pass_seconds=PASS,
        urandom=os.urandom,  # it keeps no files between runs, so only true randomness tells its boots apart
        flash=deployed_flash(plan),
        **{"uart": generated_sensors(gateway, plan), "pins": generated_pins(gateway)} | given,
    )
    accept_deploys(board, plan, lambda: make_plan(load_gateway(path)))
    return board


def _wifi_of(gateway: "GatewayFile", plan: "Plan", collector: str | None) -> _Wifi | None:
    """Unless told to, made-up data never goes to a real site's collector."""
    from swinggate_host.adapters.link import wifi_collector
    from swinggate_host.adapters.wifi import split_collector
    from swinggate_host.secrets_file import board_secrets
    from swinggate_sim.board.radio import Radio

    if not (written := wifi_collector(entry.settings for entry in gateway.entries)):
        return None
    host, port = split_collector(written)
    address = host if re.fullmatch(r"127[\d.]+", host) else LOOPBACK, port
    if collector:
        try:
            name, port = split_collector(collector)
            address = socket.gethostbyname(name), port
        except (ValueError, OSError) as error:
            raise UserError(f"--collector: {error}.") from None
    (secrets,) = board_secrets(plan, is_simulated=True).values()
    radio = Radio(secrets, names={host: LOOPBACK}, seed=plan.header.name)
    radio.join_seconds = 0
    return _Wifi(radio, address)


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
