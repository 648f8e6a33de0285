import argparse
import sys
import tomllib
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_common.files import refuse_database, replacing
from swinggate_common.terminal import printable
from swinggate_host.commands.flag_types import count, period
from swinggate_host.commands.queue_flags import add_queue_flags, queue_store
from swinggate_host.deploy.starter import SENSORS, starter_file
from swinggate_host.model.boards import Pins, board_names, load_board

LONGEST_NAME = 200
USUAL_PATIENCE = 10  # seconds
LONGEST_PATIENCE = 3600
BAUD_RANGE = range(300, 2_000_001)
LISTENING_FLAGS = ("rx", "tx", "baud", "listen", "db")
EXAMPLE_COLLECTOR = "192.168.1.10:7700"
WIFI_KEYS = """\
port = "wifi"  # the network's name, its password and this gateway's key are in secrets.toml
collector = "{}"  # {} computer that runs `swinggate collect --listen`
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("gateway", type=Path, nargs="?", default=Path("gateway.toml"), metavar="GATEWAY.toml")
    add("--board", choices=board_names(), help="the default is pico (pico_w with --wifi), or the one on the port")
    add("--name", help="the gateway's identity; the default is the file's name")
    add("--force", action="store_true", help="replace the file if it exists")
    add("--wifi", action="store_true", help="link it by Wi-Fi, and start a secrets.toml beside it")
    add("--collector", metavar="HOST:PORT", help="for --wifi: the computer that runs `collect --listen`")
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
    wifi_keys = _wifi_keys(arguments)
    with replacing(path) as scratch:
        if arguments.from_port is None:
            text, advice = _from_example(arguments, name), "Edit its pins and points, then run: swinggate check"
        else:
            text, advice = _from_port(arguments, name), "Look it over, then run: swinggate deploy"
        if wifi_keys:
            text = _on_wifi(text, wifi_keys, path, name)
        scratch.write_text(text, encoding="utf-8")
    print(printable(f"Wrote {path}. {advice} {path}"))


def _wifi_keys(arguments: argparse.Namespace) -> str:
    """The link's further lines, if it is to have any."""
    if not arguments.wifi:
        if arguments.collector:
            raise UserError("`--collector` is for a Wi-Fi gateway. Add `--wifi`, or leave it out.")
        return ""
    from swinggate_host.adapters.wifi import split_collector

    collector = arguments.collector or EXAMPLE_COLLECTOR
    try:
        split_collector(collector)
    except ValueError as error:
        raise UserError(f"--collector: {error}.") from None
    return WIFI_KEYS.format(collector, "the" if arguments.collector else "change this to the")


def _on_wifi(text: str, keys: str, path: Path, name: str) -> str:
    from swinggate_host.secrets_file import FILE_NAME, with_key

    Pins(load_board(tomllib.loads(text)["board"])).claim_radio("--wifi")
    secrets = path.with_name(FILE_NAME)
    if path.name == FILE_NAME:
        raise UserError(f"{FILE_NAME} is the name of the secrets file. Choose another.")
    if not with_key(secrets, name).ssid:
        print(printable(f"Put your network's name and password in {secrets}, which has the gateway's key."))
    before, _, after = text.rpartition("on the USB port")
    return f"{before}by Wi-Fi{after}{keys}"


def _from_example(arguments: argparse.Namespace, name: str) -> str:
    for flag in LISTENING_FLAGS:
        if getattr(arguments, flag) is not None:
            raise UserError(f"`--{flag}` is for listening to a sensor. Add `--from-port`, or leave it out.")
    board = load_board(arguments.board or ("pico_w" if arguments.wifi else "pico"))
    return starter_file(name, board, arguments.sensor or "adc")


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
