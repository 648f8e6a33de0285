"""Takes a board over from whatever it runs, having first stored what a gateway has queued."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path
from typing import NamedTuple

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable, warn
from swinggate_host.adapters.link import SPOOL_FOLDER
from swinggate_host.collector.control import can_spool
from swinggate_host.deploy.identity import how_to_install, unique_id_of
from swinggate_host.deploy.repl import NoRepl, Repl, visiting
from swinggate_host.deploy.watching import Heard
from swinggate_host.model.boards import Board

MOST_SPOOLS = 8  # more than a board has ports


class QueueStore(NamedTuple):
    path: Path
    is_named: bool  # by the user, so it is the site's. No other may have a spool's backlog.


@contextmanager
def taking_over(
    port: str, link: str, running: Heard, store: QueueStore | None, board: Board | None, spools: int | None = None
) -> Iterator[Repl]:
    """`running` is what was heard on `link`. With no store, a queue is let go.

    `spools` is how many the board will have afterwards, if it is to get a new release.
    """
    is_drained = False
    if store and running.hello and running.hello.description.acks:
        about = running.hello.description
        if sum(adapter.type == "link" for adapter in about.adapters) > 1:
            raise UserError(
                f"{about.gateway} has several links, and only the one on {link} could be emptied from here. "
                "Let a collector empty each link, then add `--discard-queue`."
            )
        if store.is_named or not about.spool or not _leave_to_spool(link, spools != 0):
            _drain(link, store.path)
            is_drained = True
    try:
        with visiting(port) as repl:
            if running.hello and running.hello.unique_id != unique_id_of(repl):
                if is_drained:
                    _resume(link)
                raise UserError(f"{link} and {port} lead to different boards. Check `--link-port`, and its order.")
            if not is_drained:
                _account_for_spools(repl, spools, is_let_go=not store)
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


def spooled(repl: Repl) -> list[int]:
    """The bytes in each of the board's spools, in the order of their links."""
    folders = [name for name in repl.call("names", "/") if name.startswith(SPOOL_FOLDER[1:])]
    sizes = {f"/{name}": repl.call("size_of_files", f"/{name}") for name in folders}
    return [sizes.get(f"{SPOOL_FOLDER}_{at + 1}" if at else SPOOL_FOLDER, 0) for at in range(MOST_SPOOLS)]


def _leave_to_spool(link: str, will_have_spool: bool) -> bool:
    """An interrupted gateway saves its queue there."""
    from swinggate_host.collector.client import ask_port

    hello, status = ask_port(link)
    is_kept = will_have_spool and can_spool(hello.description, status)
    if status.spool_used and not is_kept:
        cause = "its spool can take no more" if will_have_spool else "the new release has no spool"
        raise UserError(
            f"{hello.description.gateway} holds {_kilobytes(status.spool_used)} for its collector, and {cause}."
            " Give the site's store as `--db`, or let its collector empty it first."
        )
    return is_kept


def _account_for_spools(repl: Repl, spools: int | None, is_let_go: bool) -> None:
    sizes = spooled(repl)
    if unread := sum(sizes[len(sizes) if spools is None else spools :]):
        problem = f"the board on {repl.port} has {_kilobytes(unread)} in a spool that the new release would not send"
        if not is_let_go:
            raise UserError(f"{problem}. Deploy through its collector, or add `--discard-queue`.")
        warn(f"{problem}. It stays on the flash, until a release has a spool again.")
    if kept := sum(sizes) - unread:
        print(printable(f"The board on {repl.port} keeps {_kilobytes(kept)} in its spool, for its collector."))


def _kilobytes(size: int) -> str:
    return f"{ceil(size / 1024):,} KB"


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
