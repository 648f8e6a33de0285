"""One gateway file's way onto one board."""

from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable, warn
from swinggate_host.adapters.link import Link
from swinggate_host.collector.client import NoAnswer, wait_for_hello
from swinggate_host.deploy.finding import port_after_reset, usb_device
from swinggate_host.deploy.handover import QueueStore, spooled, taking_over
from swinggate_host.deploy.identity import architecture_for, identify, unique_id_of
from swinggate_host.deploy.installing import Installed, install
from swinggate_host.deploy.reaching import show_whether_reached
from swinggate_host.deploy.trial import GRACE, FailedTrial, Trial
from swinggate_host.deploy.watching import Heard, what_runs
from swinggate_host.gateway_file import GatewayFile, Header, load_gateway, validate
from swinggate_host.plan.planner import Plan, make_plan
from swinggate_host.release.budget import refuse_too_large
from swinggate_host.release.files import release_files
from swinggate_host.secrets_file import board_secrets
from swinggate_host.wire.frames import Hello

USUAL_TRIAL, WIFI_TRIAL = 30, 90  # seconds


@dataclass(frozen=True)
class Choices:
    store: QueueStore | None  # for what a running gateway has queued; None lets that go
    replace_main: bool
    timeout: Fraction | None


@dataclass(frozen=True)
class Deployment:
    gateway: GatewayFile
    plan: Plan
    secret_files: dict[str, bytes] = field(repr=False)  # of the release, for this gateway alone

    @classmethod
    def of(cls, path: Path, name: str | None) -> "Deployment":
        """Finds every mistake that can be found without a board."""
        gateway = load_gateway(path)
        if name is not None:
            validate(Header, {"name": name}, "--name")
            gateway.header = gateway.header.model_copy(update={"name": name})
        plan = make_plan(gateway)
        if not any(adapter.role == "input" for adapter in plan.adapters):
            raise UserError(
                f"{path}: it has only `external` inputs, so a board would read nothing. Change them to your sensors'"
                " types; `swinggate init --sensor` writes an example of each."
            )
        try:
            refuse_too_large(plan)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        for warning in plan.builder.warnings:
            warn(warning)
        return cls(gateway, plan, board_secrets(plan))

    @property
    def links(self) -> list[Link]:
        """Those that take commands, and hold data until it is acked."""
        settings = [entry.settings for entry in self.gateway.entries]
        return [link for link in settings if isinstance(link, Link) and link.acks]

    def answers_on(self, kind: str) -> bool:
        return any(link.port == kind for link in self.links)

    def limit(self, timeout: Fraction | None) -> float:
        """Of its trial, in seconds."""
        return float(timeout or (WIFI_TRIAL if self.answers_on("wifi") else USUAL_TRIAL))

    def run(self, port: str, link_port: str | None, choices: Choices) -> str:
        """Returns the board's port, which a reset may have renamed."""
        plan, name = self.plan, self.plan.header.name
        link, running = port, what_runs(port)
        if running.is_unknown and link_port:
            link, running = link_port, what_runs(link_port)
        is_unheard = not running.hello and (link != port or not running.is_at_prompt)
        spools = sum(bool(stream.spool) for stream in plan.builder.streams)
        if is_unheard and choices.store:
            self._refuse_to_lose_queue(port, running, spools)

        trial = self._trial(link_port, self.limit(choices.timeout))
        device = usb_device(port)
        with taking_over(port, link, running, choices.store, plan.builder.board, spools) as repl:
            is_lost = is_unheard and not any(spooled(repl))
            identity, unique_id = identify(repl), unique_id_of(repl)
            files = release_files(plan, architecture_for(identity, plan.builder.board, port)) | self.secret_files
            installed = install(repl, files, trial.terms, choices.replace_main)
        if is_lost and installed.replaced_release and choices.store:
            warn(f"the gateway on {port} took no commands there and left no spool, so anything unsent is gone.")
        if installed.old_main:
            print(printable(f"{name}: the board's own main.py is now {installed.old_main}"))

        port = port_after_reset(port, device)
        try:
            free_heap = trial.confirm(port, unique_id)
        except FailedTrial as cause:
            outcome = _fallback(installed, running.hello, port if link != link_port else link)
            raise Failure(f"the new release failed its trial on {port}. The board {outcome}. Cause: {cause}") from None
        if not trial.is_by_link:
            port = port_after_reset(port, device)
        if running.hello and (before := running.hello.description.gateway) != name:
            warn(f"the board on {port} was named {before!r}. Its data is now filed under {name!r}.")
        details = f"MicroPython {identity.release}, plan {plan.digest}, {installed.sent} of {len(files)} files sent"
        print(printable(f"{name}: running on {port}, with {free_heap // 1024:,} KB of heap free ({details})"))
        if self.answers_on("wifi"):
            show_whether_reached(port, plan, trial.limit)
        return port

    def _refuse_to_lose_queue(self, port: str, running: Heard, spools: int) -> None:
        """Of a gateway that takes no commands here. It is taken to be like the new one."""
        if running.has_wifi and not spools:
            raise UserError(
                f"the gateway on {port} sends by Wi-Fi, and with no spool its queue would be lost. Deploy through its"
                " collector, with `--db` and no `--port`, or add `--discard-queue`."
            )
        if not running.has_wifi and self.answers_on("uart"):
            raise UserError(
                f"the board on {port} is busy, and a gateway with its link on a UART may have data queued. Give the"
                " port that this link is wired to as `--link-port`, or add `--discard-queue`."
            )

    def _trial(self, link_port: str | None, limit: float) -> Trial:
        link = link_port if self.answers_on("uart") and not self.answers_on("usb") else None
        return Trial(self.plan, link, bool(link) or self.answers_on("usb"), limit)


def _fallback(installed: Installed, before: Hello | None, link: str) -> str:
    """What becomes of the board. A gateway that answered before the deploy is waited for."""
    if not installed.has_fallback:
        return "has no other, and is left idle"
    if before and before.description.acks:
        with suppress(NoAnswer):
            wait_for_hello(link, 2 * GRACE, lambda hello: hello.description.plan == before.description.plan)
            return "runs the release before again"
    return "goes back to the release before"
