import argparse
import os
import time
from pathlib import Path

from swinggate_common.terminal import progress
from swinggate_host.commands.flag_types import duration

POLL = 0.5  # seconds between looks at a store that has nothing new
PATIENCE_ONCE = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Credentials come from SWINGGATE_USERNAME and SWINGGATE_PASSWORD, or SWINGGATE_TOKEN."
    add = parser.add_argument
    add("db", type=Path, metavar="DB", help="a store, from `collect`, `simulate` or `decode`")
    add(
        "url",
        metavar="URL",
        help="mqtt://HOST/PREFIX, http://HOST:8086/write?db=NAME, http://HOST:8086/api/v2/write?org=NAME&bucket=NAME"
        " or http://HOST:6683/sensor-reading; mqtts and https use TLS",
    )
    add("--once", action="store_true", help="send what is in the store now, then exit")
    add(
        "--give-up-after",
        type=duration,
        metavar="T",
        help=f"exit with 1 after an outage this long (default: never, or {PATIENCE_ONCE}s with --once)",
    )
    add("--ca", type=Path, metavar="FILE", help="trust this PEM certificate, in place of the system's authorities")
    add("--allow-cleartext", action="store_true", help="send credentials to another computer without TLS")
    add("--again", action="store_true", help="forget this target's cursor and set-aside rows, and send everything")
    add("--state", type=Path, metavar="FILE", help="where cursors are kept (default: DB-forward)")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.forward.target import parse_target

    target = parse_target(arguments.url, os.environ, arguments.ca, arguments.allow_cleartext)

    from swinggate_host.forward.forwarder import Forwarder

    patience = PATIENCE_ONCE if arguments.once and arguments.give_up_after is None else arguments.give_up_after
    with Forwarder(arguments.db, target, None if patience is None else float(patience), arguments.state) as forwarder:
        if arguments.again:
            forwarder.progress.rewind()
        try:
            first, last = forwarder.progress.cursor, forwarder.store.last_cursor()
            with progress("forwarding") as show:
                while forwarder.progress.cursor < last and forwarder.send_batch():
                    show((forwarder.progress.cursor - first) / (last - first))
            while not arguments.once:
                if not forwarder.send_batch():
                    time.sleep(POLL)
        finally:
            earlier = forwarder.progress.set_aside - forwarder.set_aside
            also = f", and {earlier:,} on earlier runs" if earlier else ""
            print(f"{forwarder.sent:,} rows sent to {target.url}; {forwarder.set_aside:,} set aside{also}")
