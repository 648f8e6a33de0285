"""Where `deploy` and `init` put what a running gateway has queued, before they stop it."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swinggate_host.deploy.handover import QueueStore

USUAL_STORE = Path("drained.sqlite")


def add_queue_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--db",
        type=Path,
        metavar="FILE",
        help=f"the site's store, for what a running gateway holds (default: its spool, or else {USUAL_STORE})",
    )
    add("--discard-queue", action="store_true", help="stop a running gateway without storing its queue")


def queue_store(arguments: argparse.Namespace) -> "QueueStore | None":
    from swinggate_host.deploy.handover import QueueStore

    return None if arguments.discard_queue else QueueStore(arguments.db or USUAL_STORE, bool(arguments.db))
