"""Short talks with one gateway, for `status`, `control` and `deploy`. Timeouts are in seconds."""

import queue
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from swinggate_common.errors import Failure, UserError, suggest
from swinggate_host.collector.control import Control, adapter_numbers
from swinggate_host.collector.ports import BAUD, SerialTransport, canonical, check_port, holder_of
from swinggate_host.collector.session import BootLink, Clocks, Session
from swinggate_host.collector.transport import PortEvent, Transport, stop_all
from swinggate_host.store import database, open_store
from swinggate_host.store.clock import SECOND
from swinggate_host.store.notes import Status
from swinggate_host.wire.description import Description
from swinggate_host.wire.frames import Hello, Log

TIMEOUT = 10.0
LONGEST_BACKLOG = 120.0  # for so long a gateway goes on sampling while its spool empties, since it may never catch up


class NoAnswer(Failure):
    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log  # any text that the board printed meanwhile


@dataclass(frozen=True)
class Drained:
    hello: Hello
    points: int


def wait_for_hello(
    port: str, timeout: float = TIMEOUT, accept: Callable[[Hello], bool] = lambda _: True, baud: int = BAUD
) -> Hello:
    """The port may be absent at first, as after a reset. Acks nothing, so the board keeps its data."""
    with closing(_links(port, baud, timeout)) as links:
        return next(link.hello for link in links if accept(link.hello))


def drain(port: str, path: Path, timeout: float = TIMEOUT, baud: int = BAUD) -> Drained:
    """Stops every adapter, and stores all that the board holds. The timeout runs from the last progress.

    The adapters stay stopped until a reset, or `ask_port(port, "start")`.
    """
    from swinggate_host.collector.loop import Loop

    with Loop(path, [port], baud) as loop:
        collector, control, points = loop.collector, None, 0
        deadline = time.monotonic() + timeout
        stop_by = time.monotonic() + LONGEST_BACKLOG
        while time.monotonic() < deadline:
            loop.turn()
            if collector.stored.total() > points and (not control or control.health or not points):
                points, deadline = collector.stored.total(), time.monotonic() + timeout
            if (session := collector.sessions.get(port)) and (link := session.link):
                if link.refusal:
                    raise UserError(link.refusal)
                if control not in link.controls and (not link.hello.spooled or time.monotonic() > stop_by):
                    link.controls.append(control := Control(link.hello.description, "stop", None))
                if link.admitted and control and collector.is_stored(link, control):
                    return Drained(link.hello, collector.stored.total())
        if collector.failure:
            raise Failure(f"cannot write {path}: {collector.failure}.")
        raise _no_answer(port, collector.sessions.get(port), loop.absent.get(port, ""))


def ask_port(
    port: str, action: str = "list", adapter: str | None = None, timeout: float = TIMEOUT, baud: int = BAUD
) -> tuple[Hello, Status]:
    """Does a `control` action on a free port, and returns the health that follows. Acks nothing."""
    with closing(_links(port, baud, timeout)) as links:
        for link in links:
            if action == "list" and not link.acks:
                if link.status:
                    return link.hello, link.status
            elif not link.controls:
                link.controls.append(Control(link.hello.description, action, adapter))
            elif link.controls[0].failure:
                raise Failure(link.controls[0].failure)
            elif link.controls[0].health and link.status:
                return link.hello, link.status
    raise AssertionError("the links end only by raising")


def ask_collector(path: Path, gateway: str, action: str, adapter: str | None = None, timeout: float = TIMEOUT) -> None:
    """Has the store's running collector do it. By the return, the store has the health and the data that follow."""
    with open_store(path) as store:
        ((about,),) = store.query("SELECT description FROM boots WHERE gateway = ? ORDER BY id DESC LIMIT 1", gateway)
    adapter_numbers(Description.from_json(about), action, adapter)
    if not database.collector_lock(path).is_taken():
        raise UserError(f"no collector is running on {path}. Start one, or give the board's `--port`.")
    now, deadline = Clocks().utc_us(), time.monotonic() + timeout
    with database.explained(path), closing(database.connect(path)) as connection:
        connection.execute("DELETE FROM requests WHERE expires_us < ?", (now - 60 * SECOND,))
        request = connection.execute(
            "INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, NULL)",
            (gateway, action, adapter, now + round(timeout * SECOND)),
        ).lastrowid
        try:
            while time.monotonic() < deadline:
                time.sleep(0.05)
                for (outcome,) in connection.execute(
                    "SELECT outcome FROM requests WHERE id = ?", (request,)
                ).fetchall():
                    if outcome:
                        raise Failure(outcome)
                    if outcome is not None:
                        return
        finally:
            connection.execute("DELETE FROM requests WHERE id = ?", (request,))
    raise NoAnswer(f"{gateway} did not confirm it in {timeout:g} s. `swinggate status` shows when it was last heard.")


def gateways_in(path: Path, port: str | None = None, name: str | None = None) -> list[str]:
    """The store's gateways, or only the one with this name, or the one last heard on this port."""
    with open_store(path) as store:
        gateways = store.gateways()
    names = [each.name for each in gateways]
    if name is not None and name not in names:
        raise UserError(f"{path} has no gateway {name!r}. {suggest(name, names)}")
    if port is not None:
        there = [each for each in gateways if each.heard and each.port and canonical(each.port) == canonical(port)]
        if not there:
            raise Failure(f"the collector of {path} has heard no gateway on {port}.")
        names = [max(there, key=lambda each: each.heard or 0).name]
    return [each for each in names if name in (each, None)]


def _links(port: str, baud: int, timeout: float) -> Generator[BootLink, None, None]:
    """The current link, after each turn of a session with no store. Raises NoAnswer when the time is up."""
    check_port(port)
    if store := holder_of(port):
        raise UserError(f"a collector has {port}, for {store}. Stop it first.")
    clocks, session, absence = Clocks(), None, ""
    deadline = time.monotonic() + timeout
    with _opened(port, baud, clocks) as transport:
        while time.monotonic() < deadline:
            with suppress(queue.Empty):
                _, event = transport.inbox.get(timeout=0.02)
                if event.kind == "opened":
                    session, absence = Session(port, clocks), ""
                elif event.kind == "closed":
                    absence = event.reason
                elif session:
                    session.receive(event.received, event.at_us)
            if session and not absence:
                if session.problem:
                    raise UserError(session.problem)
                if session.link:
                    yield session.link
                if outgoing := session.poll():
                    transport.write(port, outgoing)
    raise _no_answer(port, session, absence)


@contextmanager
def _opened(port: str, baud: int, clocks: Clocks) -> Iterator[SerialTransport]:
    inbox: queue.Queue[tuple[Transport, PortEvent]] = queue.Queue()
    transport = SerialTransport(port, baud)
    transport.start(inbox, clocks.monotonic_us)
    try:
        yield transport
    finally:
        stop_all([transport], 2)


def _no_answer(port: str, session: Session | None, absence: str) -> NoAnswer:
    texts = []
    if session:
        session.close()
        events = [event for link in session.links for event in link.events]
        texts = [*session.stray_text, *(event.text for event in events if isinstance(event, Log))]
    if absence:
        message = f"cannot open {port}: {absence}."
    elif session and session.link:
        message = f"{session.link.name} is on {port}, but does not answer as expected. Check the wire to its RX pin."
    else:
        message = f"no gateway answers on {port}. Check the port and the baud rate, or run `swinggate deploy`."
    return NoAnswer(message, "".join(texts))
