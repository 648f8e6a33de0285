"""Serves the page beside a collector: in a process of its own, so that no zoom can hold up an ack."""

import _thread
import multiprocessing
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import warn
from swinggate_host.view.access import Access, listen

PATIENCE = 5  # seconds for the server to end


@contextmanager
def viewing(path: Path, address: tuple[str, int] | None) -> Iterator[None]:
    """The store must be there. With no address, it serves nothing."""
    if not address:
        yield
        return
    access, context = Access.of(address[0], []), multiprocessing.get_context("spawn")
    listener, url = listen(*address)
    lifeline, held = context.Pipe(duplex=False)
    with listener, lifeline:
        process = context.Process(target=_serve, args=(path, listener, access, lifeline), daemon=True)
        process.start()
    print(f"The page is at {url}", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        held.close()
        process.join(PATIENCE)
        process.kill()


def _serve(path: Path, listener: socket.socket, access: Access, lifeline: Connection) -> None:
    """It ends when the lifeline closes, as it does however the collector ends."""

    def await_end() -> None:
        lifeline.poll(None)
        _thread.interrupt_main(signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        threading.Thread(target=await_end, daemon=True).start()
        from swinggate_host.view.server import serve

        try:
            serve(path, listener, access)
        except (UserError, Failure) as error:
            warn(f"the page has stopped, and collecting goes on: {error}")
