"""Where the live page is served."""

import argparse

from swinggate_host.commands.flag_types import address

USUAL_ADDRESS = ("127.0.0.1", 7701)
WHERE = "(default {}:{}); any other host needs SWINGGATE_VIEW_PASSWORD".format(*USUAL_ADDRESS)


def page_address(written: str) -> tuple[str, int]:
    return address(written, USUAL_ADDRESS)


def add_view_flag(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--view", nargs="?", const=USUAL_ADDRESS, type=page_address, metavar="[HOST:]PORT", help=f"{purpose} {WHERE}"
    )
