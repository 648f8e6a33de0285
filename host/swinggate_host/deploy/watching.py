"""Listens to a port without disturbing it: for what runs there now, and for the start of what was deployed."""

import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from swinggate.outputs.protocol import ASK_HELLO
from swinggate_host.collector.ports import close_port, open_port, reason_for
from swinggate_host.terminal import printable, warn
from swinggate_host.wire.frames import Deframer, Health, Hello, Log, command
from swinggate_sim.errors import Failure, UserError

ANSWER_WAIT = 3.0  # seconds
SLOW_ANSWER_WAIT = 10.0  # once there are frames: on a slow line, a hello can wait behind several
QUIET_START = 7.0  # for a gateway that sends no hello here: one that fails repeats its traceback within this
MOST_REQUESTS = 12  # a program that never reads them must keep room in its input for a Ctrl-C
LOG_LINES = 20
TRACEBACK = "Traceback (most recent call last):"


@dataclass
class Heard:
    hello: Hello | None = None
    health: Health | None = None
    has_frames: bool = False
    seconds: float = 0
    quiet_seconds: float = 0
    absence: str = ""  # why the port is not open
    _text: str = ""
    _deframer: Deframer = field(default_factory=Deframer)

    @property
    def text(self) -> str:
        pending = self._deframer.pending
        return self._text + (pending.decode() if pending.isascii() else "")

    @property
    def is_at_prompt(self) -> bool:
        return not self.hello and self.text.endswith(">>> ")

    def take(self, received: bytes) -> None:
        self.has_frames |= b"\0" in received
        for frame in self._deframer.feed(received):
            if isinstance(frame, Hello):
                self.hello = frame
            elif isinstance(frame, Health):
                self.health = frame
            elif isinstance(frame, Log):
                self._text = self._text[-8192:] + frame.text


def what_runs(port: str) -> Heard:
    """A gateway answers with its hello, and an idle board with its prompt. Anything else is waited out."""
    with closing(_watch(port, ask=True)) as watch:
        for heard in watch:
            if heard.absence:
                raise UserError(f"cannot open {port}: {heard.absence}.")
            limit = SLOW_ANSWER_WAIT if heard.has_frames else ANSWER_WAIT
            if heard.hello or (heard.is_at_prompt and not heard.has_frames) or heard.seconds > limit:
                break
    return heard


def await_start(port: str, digest: str, answers: bool, timeout: float) -> bool:
    """Whether the new plan's hello came. Raises Failure if the board fails, or if one that `answers` does not."""
    with closing(_watch(port, ask=answers)) as watch:
        opened_at = 0.0
        for heard in watch:
            if heard.absence:
                opened_at = heard.seconds
            hello = heard.hello if heard.hello and heard.hello.description.plan == digest else None
            if TRACEBACK in heard.text:
                if heard.quiet_seconds > 0.5 or heard.seconds > timeout:
                    raise Failure(f"the gateway is installed on {port}, but fails as it starts.{_log(heard)}")
            elif hello and (heard.health or heard.seconds > timeout):
                for about, adapter in zip(
                    hello.description.adapters, heard.health.adapters if heard.health else (), strict=False
                ):
                    if adapter.errors:
                        warn(f"{hello.description.gateway}: {about.name} fails as it starts: {adapter.error}")
                return True
            elif not answers and heard.seconds - opened_at > QUIET_START and not heard.is_at_prompt:
                return False
            elif heard.seconds > timeout and (answers or heard.absence or heard.is_at_prompt):
                break
    if heard.absence:
        raise Failure(f"the gateway is installed, but {port} did not return: {heard.absence}. Plug the board in again.")
    if heard.hello:
        running = heard.hello.description
        raise Failure(
            f"the gateway is installed, but {port} has {running.gateway!r}, plan {running.plan}. Check the port."
        )
    raise Failure(f"the gateway is installed, but its hello did not come on {port} in {timeout:g} s.{_log(heard)}")


def _log(heard: Heard) -> str:
    lines = [line for line in heard.text.splitlines() if line.strip()][-LOG_LINES:]
    if not lines:
        return " The board printed nothing. Check the wiring, and any boot.py of your own."
    return " The board's log:" + "".join(f"\n  {printable(line)}" for line in lines)


def _watch(port: str, ask: bool) -> Generator[Heard, None, None]:
    """All that has been heard, after each read, for ever. The port is opened again whenever it goes."""
    heard, began, requests = Heard(), time.monotonic(), 0 if ask else MOST_REQUESTS
    received_at = ask_at = 0.0
    while True:
        try:
            line = open_port(port)
        except OSError as error:
            heard.absence, heard.seconds = reason_for(error), time.monotonic() - began
            yield heard
            time.sleep(0.1)
            continue
        heard.absence = ""
        with suppress(OSError):
            try:
                line.write_timeout = 1
                while True:
                    heard.seconds = time.monotonic() - began
                    heard.quiet_seconds = heard.seconds - received_at
                    yield heard
                    if received := line.read(max(1, line.in_waiting)):
                        heard.take(received)
                        received_at = time.monotonic() - began
                    if requests < MOST_REQUESTS and heard.seconds >= ask_at:
                        requests += 1
                        ask_at = heard.seconds + requests / 2
                        line.write(command(ASK_HELLO, 0, 0))
            finally:
                close_port(line)
