import argparse
from pathlib import Path

from swinggate_host.boards import board_names, load_board
from swinggate_host.files import replacing
from swinggate_host.starter import SENSORS, starter_file
from swinggate_host.terminal import printable
from swinggate_sim.errors import UserError

LONGEST_NAME = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("gateway", type=Path, nargs="?", default=Path("gateway.toml"), metavar="GATEWAY.toml")
    add("--board", choices=board_names(), default="pico", help="the default is pico")
    add("--sensor", choices=list(SENSORS), default="adc", help="the default is adc")
    add("--name", help="the gateway's identity; the default is the file's name")
    add("--force", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> None:
    path: Path = arguments.gateway
    name = path.stem if arguments.name is None else arguments.name
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise UserError(f"--name: give 1 to {LONGEST_NAME} printable characters.")
    if path.exists() and not arguments.force:
        raise UserError(f"{path} already exists. Choose another name, or add --force to replace it.")
    with replacing(path) as scratch:
        scratch.write_text(starter_file(name, load_board(arguments.board), arguments.sensor), encoding="utf-8")
    print(printable(f"Wrote {path}. Edit its pins and points, then run: swinggate check {path}"))
