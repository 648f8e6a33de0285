import argparse
import sys
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_common.files import refuse_database, replacing
from swinggate_common.terminal import printable
from swinggate_host.commands.flag_types import count, period
from swinggate_host.commands.queue_flags import add_queue_flags, queue_store
from swinggate_host.deploy.starter import SENSORS, starter_file
from swinggate_host.model.boards import board_names, load_board

LONGEST_NAME = 200
USUAL_PATIENCE = 10  # seconds
LONGEST_PATIENCE = 3600
BAUD_RANGE = range(300, 2_000_001)
LISTENING_FLAGS = ("rx", "tx", "baud", "listen", "db")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("gateway", type=Path, nargs="?", default=Path("gateway.toml"), metavar="GATEWAY.toml")
    add("--board", choices=board_names(), help="the default is pico, or the one on the port")
    add("--name", help="the gateway's identity; the default is the file's name")
    add("--force", action="store_true", help="replace the file if it exists")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--sensor", choices=list(SENSORS), help="the default is adc")
    source("--from-port", nargs="?", const="", metavar="PORT", help="listen to a UART sensor on the board")
    add("--rx", type=int, metavar="PIN", help="the GPIO that the sensor sends to (default: 1 on a Pico, 4 on an ESP32)")
    add("--tx", type=int, metavar="PIN", help="a spare GPIO for the UART to drive (default: its usual one)")
    add("--baud", type=count, help="the sensor's speed (default: found by trial)")
    add("--listen", type=period, metavar="D", help=f"the longest that it keeps silent (default {USUAL_PATIENCE}s)")
    add_queue_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    path: Path = arguments.gateway
    name = path.stem if arguments.name is None else arguments.name
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise UserError(f"--name: give 1 to {LONGEST_NAME} printable characters.")
    if (arguments.from_port or "").endswith(".toml"):
        raise UserError(f"{arguments.from_port} is not a port. Put the gateway file before `--from-port`.")
    if path.exists() and not arguments.force:
        raise UserError(f"{path} already exists. Choose another name, or add --force to replace it.")
    refuse_database(path)
    with replacing(path) as scratch:
        if arguments.from_port is None:
            text, advice = _from_example(arguments, name), "Edit its pins and points, then run: swinggate check"
        else:
            text, advice = _from_port(arguments, name), "Look it over, then run: swinggate deploy"
        scratch.write_text(text, encoding="utf-8")
    print(printable(f"Wrote {path}. {advice} {path}"))


def _from_example(arguments: argparse.Namespace, name: str) -> str:
    for flag in LISTENING_FLAGS:
        if getattr(arguments, flag) is not None:
            raise UserError(f"`--{flag}` is for listening to a sensor. Add `--from-port`, or leave it out.")
    return starter_file(name, load_board(arguments.board or "pico"), arguments.sensor or "adc")


def _from_port(arguments: argparse.Namespace, name: str) -> str:
    from swinggate_host.deploy.finding import only_port, require_free
    from swinggate_host.deploy.handover import taking_over
    from swinggate_host.deploy.identity import architecture_for, identify, supported_board
    from swinggate_host.deploy.sniffing import sniff
    from swinggate_host.deploy.surveying import gateway_file_for, wiring_for
    from swinggate_host.deploy.watching import what_runs

    patience = float(arguments.listen or USUAL_PATIENCE)
    if patience > LONGEST_PATIENCE:
        raise UserError("--listen: the longest is 1h. Shorten it.")
    if arguments.baud and arguments.baud not in BAUD_RANGE:
        raise UserError(f"--baud: give {BAUD_RANGE[0]} to {BAUD_RANGE[-1]:,}.")
    board = load_board(arguments.board) if arguments.board else None
    port = arguments.from_port or only_port(board, "--from-port")
    require_free(port)
    with taking_over(port, port, what_runs(port), queue_store(arguments), board) as repl:
        identity = identify(repl)
        board = board or supported_board(identity, port)
        architecture_for(identity, board, port)
        wiring = wiring_for(board, arguments.rx, arguments.tx)
        print(f"Listening on pin {wiring.rx}", file=sys.stderr)
        heard = sniff(repl, wiring, arguments.baud, patience)
    return gateway_file_for(heard, name, board, wiring)
