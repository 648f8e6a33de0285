"""How `deploy` reaches a gateway through a running collector, which passes requests on and keeps none of them.

They talk in sealed datagrams on the loopback address. The key is in a file that only the collector's user can read.
"""

import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from cryptography.fernet import Fernet, InvalidToken

from swinggate.startup.trial import ON_TRIAL
from swinggate_common.errors import UserError
from swinggate_host.collector.control import can_spool
from swinggate_host.collector.core import Collector
from swinggate_host.collector.ports import private_path
from swinggate_host.collector.session import PATIENCE, BootLink, Session
from swinggate_host.store import database
from swinggate_host.store.clock import SECOND
from swinggate_host.wire.frames import command

LOOPBACK = "127.0.0.1"
LARGEST = 65_000  # bytes of a datagram
QUESTIONS_A_TURN = 8
ANSWER_WAIT = 1.0  # seconds
LEASE = 5 * SECOND  # a gateway is one deploy's for so long after each question
MOST_WARNINGS = 8


class Question(NamedTuple):
    """It can be asked again and again, since a batch of requests is begun only once."""

    gateway: str
    asker: int
    seed: int = 0  # of the only boot that may get these:
    commands: tuple[int, ...] = ()
    first: int = 0  # the first request's number
    requests: tuple[tuple[int, str], ...] = ()  # each one's kind, and its content in hex


class Answer(NamedTuple):
    is_taken: bool = False  # by another deploy
    seed: int = 0  # 0 if the gateway is not connected
    port: str = ""
    is_proven: bool = False  # it has shown that it has its key
    board: str = ""  # the chip's id
    plan: str = ""
    has_receiver: bool = False
    has_health: bool = False  # or else these are not known:
    is_on_trial: bool = False
    free_heap: int = 0
    errors: tuple[tuple[str, str], ...] = ()  # by adapter
    can_spool: bool = False
    spooled: int = 0  # bytes
    is_exchanging: bool = False  # some of the requests may yet be answered
    replies: tuple[tuple[int, str], ...] = ()  # each one's status, and its content in hex


class Relay:
    """The collector's end. Call `serve` between its steps."""

    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self._leases: dict[str, tuple[int, int]] = {}  # by gateway: the asker, and until when

    def __enter__(self) -> Self:
        key, self._path = Fernet.generate_key(), _key_path(self.collector.path)
        self._seal, self._socket = Fernet(key), _new_socket()
        self._socket.setblocking(False)
        try:
            self._socket.bind((LOOPBACK, 0))
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.unlink(missing_ok=True)
            with open(self._path, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(f"{self._socket.getsockname()[1]} {key.decode()}")
        except OSError as error:
            self.collector.warn(f"nothing can be deployed through this collector: {error}.")
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        with suppress(OSError):
            self._path.unlink()

    def serve(self) -> None:
        with suppress(OSError):  # as when none is waiting
            for _ in range(QUESTIONS_A_TURN):
                sealed, sender = self._socket.recvfrom(LARGEST)
                with suppress(InvalidToken, TypeError):  # a stranger's, or another version's
                    answer = self.answer(Question(**json.loads(self._seal.decrypt(sealed))))
                    self._socket.sendto(self._seal.encrypt(json.dumps(answer._asdict()).encode()), sender)

    def answer(self, question: Question) -> Answer:
        now = self.collector.clocks.monotonic_us()
        asker, until = self._leases.get(question.gateway, (0, now))
        if asker != question.asker and now < until:
            return Answer(is_taken=True)
        self._leases[question.gateway] = question.asker, now + LEASE
        sessions = self.collector.sessions.values()
        named = [(each, link) for each in sessions if (link := each.link) and link.name == question.gateway]
        admitted = [(session, link) for session, link in named if link.admitted]
        if not admitted:
            return Answer()
        session, link = max(admitted, key=lambda each: each[1].heard_at)
        if now - link.heard_at > PATIENCE:  # with a long latency, it might have restarted unnoticed
            session.prompt()
        answer, exchange = _describe(session, link), session.exchange
        if question.seed != link.hello.seed:
            return answer
        for kind in question.commands:
            session.send(kind)
        if question.requests and question.first != exchange.first:
            numbered = enumerate(question.requests, question.first)
            lines = [command(kind, at, question.seed, bytes.fromhex(content)) for at, (kind, content) in numbered]
            exchange.begin(question.first, lines)
        replies = tuple((reply.status, reply.content.hex()) for reply in exchange.replies)
        return answer._replace(is_exchanging=bool(exchange.lines), replies=replies)


def ask(store: Path, question: Question) -> Answer | None:
    """None if the store's collector does not answer, as while it restarts."""
    path = _key_path(store)
    try:
        with path.open() as file:
            if os.name != "nt" and os.fstat(file.fileno()).st_mode & 0o077:  # another user could have put it there
                raise UserError(f"{path} is open to other users, so it is not trusted. Restart the collector.")
            port, key = file.read().split()
        seal = Fernet(key)
        with _new_socket() as line:
            line.settimeout(ANSWER_WAIT)
            line.connect((LOOPBACK, int(port)))
            line.send(seal.encrypt(json.dumps(question._asdict()).encode()))
            return Answer(**json.loads(seal.decrypt(line.recv(LARGEST))))
    except PermissionError:
        raise UserError(f"only the user who runs the collector of {store} can deploy through it.") from None
    except (OSError, ValueError, InvalidToken):
        return None


def _describe(session: Session, link: BootLink) -> Answer:
    hello, status = link.hello, link.status
    answer = Answer(
        seed=hello.seed,
        port=session.port,
        is_proven=session.deframer.gateway is not None,
        board=hello.unique_id.hex(),
        plan=hello.description.plan,
        has_receiver=link.acks and hello.version > 1,
    )
    if not status:
        return answer
    return answer._replace(
        has_health=True,
        is_on_trial=any(each.note == ON_TRIAL.decode() for each in status.adapters),
        free_heap=status.free_heap,
        errors=tuple((each.name, each.error) for each in status.adapters if each.errors)[:MOST_WARNINGS],
        can_spool=can_spool(hello.description, status),
        spooled=status.spool_used,
    )


def _new_socket() -> socket.socket:
    line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    line.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, LARGEST)  # macOS sends no datagram that is larger
    return line


def _key_path(store: Path) -> Path:
    """On Windows a file's mode means nothing, so it goes in the user's own folder."""
    return private_path("stores", str(store.resolve())) if os.name == "nt" else database.beside(store, "relay")
