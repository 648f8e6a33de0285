"""Where `deploy` and `init` put what a running gateway has queued, before they stop it."""

import argparse
from pathlib import Path

USUAL_STORE = Path("drained.sqlite")


def add_queue_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--db", type=Path, metavar="FILE", help=f"the store for a running gateway's queue (default {USUAL_STORE})")
    add("--discard-queue", action="store_true", help="stop a running gateway without storing its queue")


def queue_store(arguments: argparse.Namespace) -> Path | None:
    return None if arguments.discard_queue else arguments.db or USUAL_STORE
