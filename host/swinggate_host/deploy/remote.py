"""One release's way to one gateway, through a collector. After any break it asks the board what it has, and goes on.

It has no sockets and never sleeps: `steps` yields each question for the collector, and is sent the answer.
"""

from collections.abc import Callable, Generator
from contextlib import suppress
from math import ceil, inf
from random import Random
from typing import NamedTuple, TypeVar

from swinggate.outputs.protocol import ASK_HEALTH, BEGIN, CONFIRM
from swinggate.outputs.receiver import APPEND, DONE, NEXT_ENTRY, OPEN, TRY_RELEASE
from swinggate.startup.trial import BY_COLLECTOR
from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable
from swinggate_host.collector.client import LONGEST_BACKLOG
from swinggate_host.collector.ports import canonical
from swinggate_host.collector.relay import Answer, Question
from swinggate_host.collector.wifi_states import wifi_advice
from swinggate_host.deploy.changes import Entries, Request, changes, digest_of, entries_of, read_entry
from swinggate_host.deploy.identity import Identity, architecture_for
from swinggate_host.deploy.installing import require_room
from swinggate_host.deploy.trial import CONFIRM_INTERVAL, GRACE, RESTARTED, cause_of
from swinggate_host.plan.planner import Plan
from swinggate_host.release.files import release_files

BATCH = 16  # requests
MOST_ATTEMPTS = 5  # in a row that get no further
Result = TypeVar("Result")
Steps = Generator[Question, Answer | None, Result]


class _Break(Exception):
    """The board has restarted or gone silent, or the collector has."""


class Outcome(NamedTuple):
    is_new: bool  # or else it ran this release already
    files: int
    sent: int  # files that crossed the link
    release: str  # of MicroPython
    last: Answer


class _Survey(NamedTuple):
    block: int  # bytes
    free: int  # blocks
    piece: int  # the most bytes in a request
    folder: str  # for the new release
    tried: str  # the terms of a trial that failed, and its verdict
    active: Entries
    begun: Entries


class RemoteDeploy:
    """`port` is where the user says that the gateway is. `limit` is the seconds of the trial, and of a silence."""

    _identity: Identity

    def __init__(
        self,
        plan: Plan,
        secret_files: dict[str, bytes],
        port: str | None,
        limit: float,
        clock: Callable[[], float],
        chance: Random,
    ) -> None:
        self.plan, self.port, self.limit, self.clock = plan, port, limit, clock
        self.share = 0.0  # of the release that the board has
        self._name, self._secret_files = plan.header.name, secret_files
        self._asker, self._request = chance.getrandbits(32), chance.getrandbits(29)
        self._terms = f"{ceil(limit)} {BY_COLLECTOR} {self._asker:08x}"
        self._deadline, self._ordered_at = clock() + limit, -inf
        self._board = ""  # the chip's id, which must not change
        self._files: dict[str, bytes] = {}
        self._sent: set[bytes] = set()  # the names of those that crossed the link
        self._is_tried = False
        self._fewest_requests, self._attempts = inf, 0

    def steps(self) -> Steps[Outcome]:
        while True:
            with suppress(_Break):
                seen = yield from self._find()
                if seen.is_on_trial:
                    seen = yield from self._follow_trial(seen)
                    return Outcome(True, len(self._files), len(self._sent), self._identity.release, seen)
                survey = yield from self._survey(seen)
                if survey.active == entries_of(self._files):
                    return Outcome(self._is_tried, len(self._files), len(self._sent), self._identity.release, seen)
                if self._terms in survey.tried:
                    cause = self._cause(survey.tried.partition(self._terms)[2].strip())
                    raise Failure(f"the new release failed its trial. {self._name} runs the one before. Cause: {cause}")
                yield from self._send(seen, survey)

    def _ask(self, seed: int = 0, *commands: int, batch: list[Request] | None = None) -> Steps[Answer]:
        """With a seed, only that boot will do."""
        now = self.clock()
        if now < self._ordered_at + CONFIRM_INTERVAL:
            commands = ()
        elif commands:
            self._ordered_at = now
        requests = tuple((kind, content.hex()) for kind, content in batch or ())
        while True:
            answer = yield Question(self._name, self._asker, seed, commands, self._request, requests)
            if self.clock() > self._deadline:
                raise self._timed_out(answer)
            if answer and answer.seed:
                break
            if batch:
                raise _Break
        if answer.board != (self._board or answer.board):
            raise Failure(f"another board has taken the name {self._name!r}, on {answer.port}. It was sent nothing.")
        if seed not in (0, answer.seed):
            raise _Break
        return answer

    def _find(self) -> Steps[Answer]:
        seen = yield from self._ask()
        if not seen.has_receiver:
            raise UserError(
                f"{self._name} takes no release over its link: it has `acks = false`, or runs Swinggate 0.1."
                " Stop the collector, and deploy over USB."
            )
        if self.port and not self._board and canonical(self.port) != canonical(seen.port):
            raise UserError(
                f"{self._name} is on {seen.port}, not on {self.port}. Check the port and the file's `name`."
            )
        self._board = seen.board
        while not seen.has_health:
            seen = yield from self._ask(seen.seed, ASK_HEALTH)
        return seen

    def _follow_trial(self, seen: Answer) -> Steps[Answer]:
        """A trial that an earlier command began is left to end."""
        is_ours = self._is_tried and seen.plan == self.plan.digest
        if not is_ours:
            self._allow(self.limit + GRACE)
        orders = (CONFIRM, ASK_HEALTH) if is_ours else ()
        while seen.is_on_trial or not seen.has_health:
            seen = yield from self._ask(seen.seed, *orders)
        if not is_ours:
            raise _Break
        return seen

    def _exchange(self, seen: Answer, batch: list[Request]) -> Steps[list[bytes]]:
        try:
            while (answer := (yield from self._ask(seen.seed, batch=batch))).is_exchanging:
                if answer.replies or batch[0].kind != BEGIN:  # the collector gives up on a silent board
                    self._allow(self.limit)
        finally:
            self._request += len(batch)
        replies = [(status, bytes.fromhex(content)) for status, content in answer.replies]
        if replies and replies[-1][0] != DONE:
            error = printable(replies[-1][1].decode(errors="replace"))
            raise Failure(f"{self._name} did not take the release, and runs the one before. Cause: {error}.")
        if len(replies) < len(batch):
            raise _Break
        self._allow(self.limit)
        return [content for _, content in replies]

    def _allow(self, seconds: float) -> None:
        self._deadline = max(self._deadline, self.clock() + seconds)

    def _survey(self, seen: Answer) -> Steps[_Survey]:
        (facts,) = yield from self._exchange(seen, [Request(BEGIN)])
        lines = facts.decode(errors="replace").split("\n", 11)
        name, *version, mpy, machine, block, free, piece, active, new, tried = lines
        self._identity = Identity(name, tuple(map(int, version)), int(mpy), machine)
        architecture = architecture_for(self._identity, self.plan.builder.board, self._name)
        self._files = self._files or release_files(self.plan, architecture) | self._secret_files
        self._allow(self.limit)  # since compiling took a while
        found: dict[str, Entries] = {active: {}, new: {}}
        replies = [facts]
        while all(replies):
            replies = yield from self._exchange(seen, [Request(NEXT_ENTRY)] * BATCH)
            for path, entry in map(read_entry, filter(None, replies)):
                folder, _, within = path.partition("/")
                found[folder][within] = entry
        return _Survey(int(block), int(free), int(piece), new, tried, found[active], found[new])

    def _send(self, seen: Answer, survey: _Survey) -> Steps[None]:
        """It ends with the board's restart."""
        requests = changes(self._files, survey.active, survey.begun, survey.piece)
        self._refuse_unfit(seen, survey, requests)
        self._attempts = 1 if len(requests) < self._fewest_requests else self._attempts + 1
        self._fewest_requests = min(self._fewest_requests, len(requests))
        if self._attempts > MOST_ATTEMPTS:
            raise Failure(f"the link to {self._name} keeps breaking. It runs the release before. Run this again.")
        self._sent |= {content for kind, content in requests if kind == OPEN}
        shared = self.share
        for at in range(0, len(requests), BATCH):
            self.share = shared + (1 - shared) * at / len(requests)
            yield from self._exchange(seen, requests[at : at + BATCH])
        may_spool = yield from self._settle_spool(seen)
        digest = digest_of(entries_of(self._files), survey.folder)
        self._is_tried = True
        try:
            yield from self._exchange(seen, [Request(TRY_RELEASE, bytes([may_spool]) + digest + self._terms.encode())])
        finally:
            self._allow(2 * (self.limit + GRACE))  # for the trial, and for the release before to return

    def _settle_spool(self, seen: Answer) -> Steps[bool]:
        """Whether the spool may carry data over the restart. If not, it empties first, while the board samples."""
        has_spool = any(stream.spool for stream in self.plan.builder.streams)
        stop_by = self.clock() + LONGEST_BACKLOG
        while True:
            seen = yield from self._ask(seen.seed, ASK_HEALTH)
            if (may_spool := has_spool and seen.can_spool) or not seen.spooled or self.clock() > stop_by:
                return may_spool
            self._allow(self.limit)

    def _refuse_unfit(self, seen: Answer, survey: _Survey, requests: list[Request]) -> None:
        is_named = self.port and canonical(self.port) == canonical(seen.port)
        if self._secret_files and not seen.is_proven and not is_named:
            raise UserError(
                f"the release holds the secrets of {self._name}, and any board on a wire could give that name."
                f" If the one on {seen.port} is yours, add `--port {seen.port}`."
            )
        for kind, content in requests:
            if kind != APPEND and len(content) > survey.piece:
                raise UserError(f"the name {content.decode()} is over {survey.piece} bytes long. Shorten it.")
        needed = _blocks(entries_of(self._files), survey.block) - _blocks(survey.begun, survey.block)
        require_room(self._name, needed, survey.free, survey.block)

    def _cause(self, verdict: str) -> str:
        word, _, detail = printable(verdict).partition(" ")
        if word == "unconfirmed":
            return f"it did not reach the collector in {self.limit:g} s{f': {wifi_advice(detail)}' if detail else '.'}"
        return cause_of(self.plan, word, detail) if word else f"it could not be loaded, or {RESTARTED}."

    def _timed_out(self, answer: Answer | None) -> Failure:
        if not answer:
            cause = "the collector does not answer"
        elif answer.is_taken:
            cause = f"another deploy to {self._name} is under way"
        elif answer.is_on_trial:
            cause = f"a trial on {self._name} has not ended"
        else:
            cause = f"{self._name} does not answer its collector"
        state = "A release that was not confirmed gives way to the one before" if self._is_tried else "It is unchanged"
        return Failure(f"{cause}. {state}. Run this again to go on.")


def _blocks(entries: Entries, block: int) -> int:
    """A folder takes two, and a small file none of its own."""
    return sum(2 if name[-1:] in ("", "/") else (size + block * 7 // 8) // block for name, (size, _) in entries.items())
