"""How `status` and `control` find a gateway."""

import argparse
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_host.commands.flag_types import count, period


def add_gateway_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--db", type=Path, metavar="FILE", help="a store, whose collector passes commands on")
    add("--port", help="a serial port or a pyserial URL, free or held by your collector")
    add("--gateway", metavar="NAME", help="one of the store's gateways")
    add("--baud", type=count, default=115200, help="for a UART link (default 115200)")
    add("--timeout", type=period, default=10, metavar="D", help="how long to wait for the board (default 10s)")


def store_of(arguments: argparse.Namespace) -> Path | None:
    """The store to go through, or None to use the port itself."""
    from swinggate_host.collector.ports import holder_of

    if arguments.db is None and arguments.port is None:
        raise UserError("say where the gateway is, with `--db FILE` or `--port PORT`.")
    path: Path | None = arguments.db or holder_of(arguments.port)
    if path is None and arguments.gateway:
        raise UserError("`--gateway` chooses among a store's gateways. Add `--db`, or leave it out.")
    return path
