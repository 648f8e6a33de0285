"""Plain output for people: tables, warnings and a progress bar."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

PATIENCE = 0.7  # seconds before a progress bar appears


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """The signals that have come. A loop stops between turns, where a KeyboardInterrupt could land anywhere."""
    received: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGBREAK") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def printable(text: str) -> str:
    """A name or label cannot send codes to the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], alignment: str) -> None:
    """`alignment` has `l` or `r` for each column."""
    lines = [[printable(cell) for cell in line] for line in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, alignment, strict=True)
        print(
            "  ".join(cell.ljust(width) if side == "l" else cell.rjust(width) for cell, width, side in cells).rstrip()
        )


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Call what it yields with the share done. A bar shows only on a terminal, and only if the job is slow."""
    began = time.monotonic()
    with ExitStack() as stack:
        show: list[Callable[[float], None]] = []

        def update(done: float) -> None:
            if not show and time.monotonic() - began > PATIENCE and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                task = bar.add_task(label, total=1)
                show.append(lambda done: bar.update(task, completed=done))
            if show:
                show[0](done)

        yield update
