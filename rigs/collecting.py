"""A real collector, on a thread of this process."""

import threading
import time
from contextlib import contextmanager

from swinggate_host.collector.loop import Loop


@contextmanager
def collecting(store, *ports):
    """It yields once it has heard a gateway on each port."""
    stopping = threading.Event()
    with Loop(store.resolve(), ports) as loop:

        def turn():
            while not stopping.is_set():
                loop.turn()

        thread = threading.Thread(target=turn)
        thread.start()
        try:
            wait_until(lambda: len(loop.collector.stored) == len(ports))
            yield loop.collector
        finally:
            stopping.set()
            thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
