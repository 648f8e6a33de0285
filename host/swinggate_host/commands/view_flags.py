"""Where the live page is served."""

import argparse
import re

from swinggate_host.commands.flag_types import LAST_PORT

USUAL_ADDRESS = ("127.0.0.1", 7701)
WHERE = "(default {}:{}); any other host needs SWINGGATE_VIEW_PASSWORD".format(*USUAL_ADDRESS)


def page_address(written: str) -> tuple[str, int]:
    host, _, port = written.rpartition(":")
    if not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > LAST_PORT or not re.fullmatch(r"[A-Za-z0-9.-]*", host):
        raise argparse.ArgumentTypeError("give a port such as 7701, or an IPv4 address of this computer too")
    return host or USUAL_ADDRESS[0], int(port)


def add_view_flag(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--view", nargs="?", const=USUAL_ADDRESS, type=page_address, metavar="[HOST:]PORT", help=f"{purpose} {WHERE}"
    )
