import argparse
import signal
import sys
from contextlib import suppress
from pathlib import Path

from swinggate_host.commands.view_flags import USUAL_ADDRESS, WHERE, page_address


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("db", type=Path, metavar="DB", help="a store, which a collector may be filling")
    add("--listen", type=page_address, default=USUAL_ADDRESS, metavar="[HOST:]PORT", help=f"where to serve {WHERE}")
    add("--host-name", action="append", default=[], metavar="NAME", help="another name that browsers use; repeats")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.store import open_store
    from swinggate_host.view.access import Access, listen

    access = Access.of(arguments.listen[0], arguments.host_name)
    open_store(arguments.db).close()
    listener, url = listen(*arguments.listen)
    with listener, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"The page is at {url}", file=sys.stderr, flush=True)
        from swinggate_host.view.server import serve

        serve(arguments.db, listener, access)
