"""The host's side of a trial boot: confirms a release that works, and explains one that does not."""

import re
from contextlib import ExitStack, closing
from dataclasses import dataclass
from math import ceil

from swinggate.outputs.protocol import ASK_HEALTH, CONFIRM
from swinggate.startup.trial import ACTIVE, BY_LINK, BY_REPL, ON_TRIAL, TRIED, VERDICT
from swinggate_common.errors import Failure
from swinggate_common.terminal import printable, warn
from swinggate_host.deploy.repl import visiting
from swinggate_host.deploy.watching import Heard, watch
from swinggate_host.plan.planner import Plan
from swinggate_host.wire.frames import Health, command

GRACE = 10  # seconds past the trial's limit, by which the watchdog has ended a hang
CONFIRM_INTERVAL = 0.5
LOG_LINES = 12
VERDICT_LINE = re.compile(re.escape(VERDICT) + rb"(\w+) ?([^\r\n]*)\r?\n")
RESTARTED = "it hung, or the board was reset"


class FailedTrial(Failure):
    """Its message is the cause."""


@dataclass
class Trial:
    plan: Plan
    link: str | None  # where its commands go, if that is not the board's own port
    is_by_link: bool
    limit: float  # seconds
    _seed: int | None = None  # of the boot that is on trial
    _confirm_at: float = 0

    @property
    def terms(self) -> str:
        return f"{ceil(self.limit)} {BY_LINK if self.is_by_link else BY_REPL}"

    def confirm(self, port: str, unique_id: bytes) -> int:
        """Follows the board from its reset. Returns its free heap in bytes, or raises FailedTrial."""
        with ExitStack() as stack:
            console = stack.enter_context(closing(watch(port, ask=self.is_by_link and not self.link)))
            link = stack.enter_context(closing(watch(self.link, ask=True))) if self.link else None
            for printed in console:
                heard = next(link) if link else printed
                if verdict := VERDICT_LINE.search(printed.tail):
                    break
                if heard.hello and heard.hello.unique_id != unique_id:
                    raise FailedTrial(f"{self.link or port} leads to another board. Check the port.")
                if health := self._confirm_by_link(heard):
                    return health.free_heap
                self._require_progress(printed, heard, port)
        word, detail = (each.decode(errors="replace") for each in verdict.groups()) if verdict else ("", "")
        if word != "passed":
            raise FailedTrial(self._cause(word, detail, port))
        with visiting(port) as repl:
            repl.call("rename", TRIED, ACTIVE)
        return int(detail)

    def _confirm_by_link(self, heard: Heard) -> Health | None:
        """The health that shows it done."""
        hello, health = heard.hello, heard.health
        if not self.is_by_link or not hello or not health or health.seed != hello.seed:
            return None
        about = hello.description
        if about.plan == self.plan.digest and any(each.note == ON_TRIAL.decode() for each in health.adapters):
            self._seed = hello.seed
            if heard.seconds >= self._confirm_at:
                self._confirm_at = heard.seconds + CONFIRM_INTERVAL
                heard.to_send += command(CONFIRM, 0, hello.seed) + command(ASK_HEALTH, 0, hello.seed)
            return None
        if hello.seed != self._seed:
            raise FailedTrial(f"{RESTARTED}.")
        for adapter, state in zip(about.adapters, health.adapters, strict=True):
            if state.errors:
                warn(f"{about.gateway}: {adapter.name} has started, but then failed: {state.error}")
        return health

    def _require_progress(self, printed: Heard, heard: Heard, port: str) -> None:
        if printed.hello and printed.hello.description.plan != self.plan.digest:
            raise FailedTrial(f"{RESTARTED}.")
        if printed.tail.endswith(b">>> "):
            raise FailedTrial(f"it could not be loaded, or {RESTARTED}.{_log(printed)}")
        if printed.seconds > self.limit + GRACE:
            for name, each in ((port, printed), (self.link, heard)):
                if each.absence:
                    raise FailedTrial(f"{name} did not return: {each.absence}.")
            raise FailedTrial(f"it hung, or needs more than the `--timeout` of {self.limit:g} s.{_log(printed)}")

    def _cause(self, word: str, detail: str, port: str) -> str:
        if word == "unconfirmed":
            wire = "the wire to its RX pin" if self._seed else "the port, its speed and the wiring"
            return f"its link on {self.link or port} took no command in {self.limit:g} s. Check {wire}."
        return cause_of(self.plan, word, detail)


def cause_of(plan: Plan, word: str, detail: str) -> str:
    """Of a verdict that blames the release itself."""
    if word == "adapter":
        number, _, error = detail.partition(" ")
        return f"{plan.adapters[int(number)].name} fails as it starts, with {printable(error)}."
    return f"it fails as it starts, with {printable(detail)}."


def _log(heard: Heard) -> str:
    lines = [line for line in heard.text.splitlines() if line.strip(" >")][-LOG_LINES:]
    return "\nThe board's log:" + "".join(f"\n  {printable(line)}" for line in lines) if lines else ""
