"""Listens to a port without disturbing it: for what runs there now, and for the start of what was deployed."""

import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from swinggate.outputs.protocol import ASK_HELLO
from swinggate_common.errors import UserError
from swinggate_host.collector.ports import close_port, open_port, reason_for
from swinggate_host.collector.wifi_states import wifi_state
from swinggate_host.wire.frames import Deframer, Health, Hello, Log, command

ANSWER_WAIT = 3.0  # seconds
SLOW_ANSWER_WAIT = 10.0  # once there are frames: on a slow line, a hello can wait behind several
MOST_REQUESTS = 12  # a program that never reads them must keep room in its input for a Ctrl-C
KEPT = 8192  # characters, or bytes


@dataclass
class Heard:
    hello: Hello | None = None
    health: Health | None = None
    has_frames: bool = False
    seconds: float = 0
    absence: str = ""  # why the port is not open
    tail: bytes = b""  # the last bytes, as they came
    to_send: bytes = b""  # goes after the next read
    _text: str = ""
    _deframer: Deframer = field(default_factory=Deframer)

    @property
    def text(self) -> str:
        pending = self._deframer.pending
        return self._text + (pending.decode() if pending.isascii() else "")

    @property
    def is_at_prompt(self) -> bool:
        return not self.hello and self.text.endswith(">>> ")

    @property
    def has_wifi(self) -> bool:
        return bool(wifi_state(self.text))

    @property
    def is_unknown(self) -> bool:
        return not (self.hello or self.is_at_prompt or self.has_wifi)

    def take(self, received: bytes) -> None:
        self.tail = self.tail[-KEPT:] + received
        self.has_frames |= b"\0" in received
        for frame in self._deframer.feed(received):
            if isinstance(frame, Hello):
                self.hello = frame
            elif isinstance(frame, Health):
                self.health = frame
            elif isinstance(frame, Log):
                self._text = self._text[-KEPT:] + frame.text


def what_runs(port: str) -> Heard:
    """A gateway answers with its hello or its Wi-Fi's state, and an idle board with its prompt. Else it waits."""
    with closing(watch(port, ask=True)) as watching:
        for heard in watching:
            if heard.absence:
                raise UserError(f"cannot open {port}: {heard.absence}.")
            limit = SLOW_ANSWER_WAIT if heard.has_frames else ANSWER_WAIT
            if heard.hello or not (heard.is_unknown or heard.has_frames) or heard.seconds > limit:
                break
    return heard


def watch(port: str, ask: bool) -> Generator[Heard, None, None]:
    """All that has been heard, after each read, for ever. The port is opened again whenever it goes."""
    heard, began, requests = Heard(), time.monotonic(), 0 if ask else MOST_REQUESTS
    ask_at = 0.0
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
                    yield heard
                    if received := line.read(max(1, line.in_waiting)):
                        heard.take(received)
                    if requests < MOST_REQUESTS and heard.seconds >= ask_at:
                        requests += 1
                        ask_at = heard.seconds + requests / 2
                        heard.to_send += command(ASK_HELLO, 0, 0)
                    if outgoing := heard.to_send:
                        heard.to_send = b""
                        line.write(outgoing)
            finally:
                close_port(line)
