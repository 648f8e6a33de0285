"""Takes a board over from whatever it runs, having first stored what a gateway has queued."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable
from swinggate_host.deploy.identity import how_to_install, unique_id_of
from swinggate_host.deploy.repl import NoRepl, Repl, visiting
from swinggate_host.deploy.watching import Heard
from swinggate_host.model.boards import Board


@contextmanager
def taking_over(port: str, link: str, running: Heard, store: Path | None, board: Board | None) -> Iterator[Repl]:
    """`running` is what was heard on `link`. With no store, a queue is let go."""
    is_drained = False
    if store and running.hello and running.hello.description.acks:
        about = running.hello.description
        if sum(adapter.type == "link" for adapter in about.adapters) > 1:
            raise UserError(
                f"{about.gateway} has several links, and only the one on {link} could be emptied from here. "
                "Let a collector empty each link, then add `--discard-queue`."
            )
        _drain(link, store)
        is_drained = True
    try:
        with visiting(port) as repl:
            if running.hello and running.hello.unique_id != unique_id_of(repl):
                if is_drained:
                    _resume(link)
                raise UserError(f"{link} and {port} lead to different boards. Check `--link-port`, and its order.")
            yield repl
    except NoRepl as error:
        if is_drained:
            _resume(link)
        if running.hello and link == port:
            raise UserError(f"a gateway runs on {port}, but has no REPL there. Give the board's USB port.") from None
        raise UserError(
            f"{error} Check the port. If a program on the board ignores Ctrl-C, reset the board and try again at once."
            f" {how_to_install(board)}"
        ) from None


def _drain(link: str, store: Path) -> None:
    from swinggate_host.collector.client import drain

    try:
        drained = drain(link, store)
    except UserError as error:
        raise UserError(f"{error} The board's queue needs a store; `--db` names another.") from None
    except Failure as error:
        _resume(link)
        raise Failure(f"{error} The board is unchanged. `--discard-queue` goes on without its queued data.") from None
    except KeyboardInterrupt:
        _resume(link)
        raise
    print(printable(f"{drained.hello.description.gateway}: stored its {drained.points:,} queued points in {store}"))


def _resume(link: str) -> None:
    """Draining stops the gateway's adapters."""
    from swinggate_host.collector.client import ask_port

    with suppress(Failure, UserError):
        ask_port(link, "start")
