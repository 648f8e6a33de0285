"""Updates a site's gateways through its running collector, one at a time."""

import time
from fractions import Fraction
from pathlib import Path
from random import Random

from swinggate_common.errors import Failure, UserError, suggest
from swinggate_common.terminal import printable, progress, warn
from swinggate_host.collector.client import gateways_in
from swinggate_host.collector.relay import ask
from swinggate_host.deploy.deployment import Deployment
from swinggate_host.deploy.remote import Outcome, RemoteDeploy

PAUSE = 0.03  # seconds between two askings of the same question


def update_site(deployments: list[Deployment], ports: list[str | None], store: Path, timeout: Fraction | None) -> None:
    """It stops at the first failure, which is likely to be the next gateway's too."""
    known = gateways_in(store)
    for deployment in deployments:
        _refuse_unreachable(deployment, store, known)
    for at, (deployment, port) in enumerate(zip(deployments, ports, strict=True)):
        limit = deployment.limit(timeout)
        remote = RemoteDeploy(deployment.plan, deployment.secret_files, port, limit, time.monotonic, Random())
        try:
            outcome = _run(remote, store)
        except (UserError, Failure) as error:
            if left := ", ".join(each.plan.header.name for each in deployments[at + 1 :]):
                raise type(error)(f"{error}\nThese were left as they are: {printable(left)}.") from None
            raise
        _report(deployment, outcome)


def _refuse_unreachable(deployment: Deployment, store: Path, known: list[str]) -> None:
    name = deployment.plan.header.name
    if name not in known:
        raise UserError(
            f"the collector of {store} has never heard a gateway named {name!r}. {suggest(name, known)}"
            " A new board, or a new name, needs a USB port that no collector has: give that as `--port`."
        )
    if not deployment.links:
        raise UserError(
            f"{name} would have no link with acks, so it could not be confirmed or reached again."
            " Stop the collector, and deploy it over USB."
        )


def _run(remote: RemoteDeploy, store: Path) -> Outcome:
    steps = remote.steps()
    question = next(steps)
    with progress(printable(f"Sending to {question.gateway}")) as advance:
        try:
            while True:
                asked, question = question, steps.send(ask(store, question))
                advance(remote.share)
                if question.first == asked.first:
                    time.sleep(PAUSE)
        except StopIteration as end:
            outcome: Outcome = end.value
    return outcome


def _report(deployment: Deployment, outcome: Outcome) -> None:
    name, digest, last = deployment.plan.header.name, deployment.plan.digest, outcome.last
    if not outcome.is_new:
        print(printable(f"{name}: already runs this release (plan {digest})"))
        return
    for adapter, error in last.errors:
        warn(f"{name}: {adapter} has started, but then failed: {error}")
    details = f"MicroPython {outcome.release}, plan {digest}, {outcome.sent} of {outcome.files} files sent"
    heap = f"{last.free_heap // 1024:,} KB of heap free"
    print(printable(f"{name}: running on {last.port}, with {heap} ({details})"), flush=True)
