"""The host's side of the link on one open port. It knows nothing of ports or the store: bytes in, bytes out."""

import re
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from swinggate.maths.integers import SMALL
from swinggate.outputs.protocol import ASK_AGAIN, ASK_HELLO, ASK_TIME, USUAL_PACE_MS
from swinggate_common.errors import UserError
from swinggate_host.collector.control import Control
from swinggate_host.collector.exchange import Exchange
from swinggate_host.store.clock import SECOND, Sync, lead_for
from swinggate_host.store.notes import Status
from swinggate_host.wire.frames import (
    Data,
    Deframer,
    Health,
    Hello,
    Label,
    Log,
    Rejected,
    Reply,
    Snapshot,
    Spooled,
    Time,
    Unknown,
    command,
)

USUAL_PACE = 1000 * USUAL_PACE_MS
TOKEN_LIFE = 60 * SECOND
SHORT_TOKENS = 128  # these take a byte
AGAIN_WAIT = SECOND // 10  # between requests for what was missed
QUICK_REPLY = 10_000
SYNC_ATTEMPTS = 3
ONE_WAY_ERROR = 250_000  # a health report is taken to arrive within this
PATIENCE = 3 * SECOND
LONGEST_WAIT = 8 * SECOND  # between requests for a hello
MOST_EVENTS = 4096
MOST_LINKS = 16
NEVER = -(2**62)
_ECHO = re.compile(r"(>>> )?#[0-9a-f]{10,18}\s*|>>> $")  # of our own commands, by a REPL


class Clocks(NamedTuple):
    """Both in microseconds. Only `utc_us` may be stepped."""

    monotonic_us: Callable[[], int] = lambda: time.perf_counter_ns() // 1000
    utc_us: Callable[[], int] = lambda: time.time_ns() // 1000


class Observed(NamedTuple):
    sync: Sync
    offset_us: int  # of the host's UTC from its monotonic clock, which changes only when it is set


Event = Hello | Data | Snapshot | Label | Spooled | Health | Status | Observed | Log


@dataclass(eq=False)
class BootLink:
    """One boot's stay on a port."""

    hello: Hello
    since: int
    heard_at: int
    events: deque[Event] = field(default_factory=lambda: deque(maxlen=MOST_EVENTS))  # not yet committed
    answered_at: int = NEVER  # when it last showed that it is running now, as repeated bytes could not
    synced_at: int = NEVER
    reported_us: int = NEVER  # the board's time in the last health report that served as a sync
    held_until: int = NEVER
    status: Status | None = None
    controls: list[Control] = field(default_factory=list)
    admitted: bool = False
    refusal: str = ""

    @property
    def name(self) -> str:
        return self.hello.description.gateway

    @property
    def acks(self) -> bool:
        return self.hello.description.acks

    @property
    def pace_us(self) -> int:
        return self.hello.description.pace_us

    def is_holding(self, now: int) -> bool:
        """Data waits a moment for a fresh sync, so that its times are settled when it is stored."""
        return now < self.held_until and self.synced_at < self.held_until - SECOND


class Session:
    def __init__(self, port: str, clocks: Clocks, hellos: tuple[Hello, ...] = ()) -> None:
        """Frames that follow one of `hellos` can be read at once, which matters where none can be asked for."""
        self.port = port
        self.clocks = clocks
        self.deframer = Deframer(hellos)
        self.exchange = Exchange()
        self.links: deque[BootLink] = deque(maxlen=MOST_LINKS)  # the last is current
        self.admitted_seeds: deque[int] = deque(maxlen=MOST_LINKS)
        self.stray_text: deque[str] = deque(maxlen=64)  # from before any hello
        self.problem = ""
        self.rejected = 0
        self.is_open = True
        self.opened_at = self.received_at = clocks.monotonic_us()
        self.outgoing = bytearray()
        self.wants_hello = self.has_missed = False
        self._given = len(hellos)
        self._doubted_at: int | None = None  # since when the board has failed to make sense
        self._hello_asked_at = self._again_asked_at = NEVER
        self._hello_wait = SECOND // 2
        self._token = clocks.utc_us() // 1000 & SMALL  # unlike those of an earlier run
        self._asked: dict[int, int] = {}
        self._time_due = NEVER
        self._is_answered = False  # the last request for the time
        self._replies: list[Observed] = []
        self._usual_error = 0

    @property
    def link(self) -> BootLink | None:
        return self.links[-1] if self.links else None

    def admit_only(self, gateway: str) -> None:
        """For a port whose gateway has proved its name."""
        self.deframer, self._given = Deframer(gateway=gateway), 0

    def receive(self, received: bytes, now: int) -> None:
        self.received_at = now
        try:
            frames = self.deframer.feed(received)
        except UserError as error:
            self.problem = str(error)
            return
        for frame in frames:
            if isinstance(frame, Log):
                if (text := _ECHO.sub("", self.exchange.without_echo(frame.text))).strip():
                    self.links[-1].events.append(Log(text)) if self.links else self.stray_text.append(text)
            elif isinstance(frame, Rejected):
                self.rejected += bool(self.links)
                self.has_missed = bool(self.links)
                self._doubted_at = self._doubted_at or now
            elif isinstance(frame, Reply):
                self.exchange.heard(frame, now)
            elif not isinstance(frame, Unknown):
                self._take(frame, self._link_of(frame.seed, now), now)
        while len(self.deframer.hellos) > self._given + MOST_LINKS:
            del self.deframer.hellos[next(iter(self.deframer.hellos))]

    def close(self) -> None:
        self.receive(b"\0", self.received_at)
        self.is_open = False

    def send(self, kind: int, argument: int = 0) -> None:
        hello = self.links[-1].hello
        self.outgoing += command(kind, argument, hello.seed, is_brief=hello.version > 1)

    def prompt(self) -> None:
        """Has the board show soon that it is there."""
        self._time_due = min(self._time_due, max(self._asked.values(), default=NEVER) + SECOND // 2)

    def poll(self) -> bytes:
        """The bytes to write now."""
        now, link = self.clocks.monotonic_us(), self.link
        if self.deframer.pending.endswith((b"\n", b">>> ")) and now - self.received_at > PATIENCE:
            self._flush_text(now)
        if link is None or link.acks:
            self._ask_hello(now)
        if link and link.acks:
            if link.controls:
                for kind, argument in link.controls[0].commands(now):
                    self._ask_time(now) if kind == ASK_TIME else self.send(kind, argument)
            self.outgoing += self.exchange.due(now)
            if now >= self._time_due:
                self._ask_time(now)
            if self.has_missed and link.hello.version > 1 and now - self._again_asked_at >= AGAIN_WAIT:
                self.has_missed, self._again_asked_at = False, now
                self.send(ASK_AGAIN)
        outgoing = bytes(self.outgoing)
        self.outgoing.clear()
        return outgoing

    def _flush_text(self, now: int) -> None:
        """A traceback has no zero after it. Half a frame is left alone: its rest may yet come."""
        if self.deframer.pending.isascii():
            self.receive(b"\0", now)

    def _ask_hello(self, now: int) -> None:
        is_lost = self._doubted_at is not None and now - self._doubted_at > PATIENCE
        waited = now - self._hello_asked_at
        # On a slow line a frame takes seconds, and each request would start the hello and its labels afresh.
        is_arriving = self.deframer.pending and now - self.received_at < SECOND // 2 and waited < 8 * LONGEST_WAIT
        wait = self._hello_wait if self.wants_hello else max(self._hello_wait, self._backoff(now))
        if (self.wants_hello or is_lost or not self.links) and waited >= wait and not is_arriving:
            self.outgoing += command(ASK_HELLO, 0, 0)
            self.wants_hello = False
            self._hello_wait = SECOND if waited > 2 * LONGEST_WAIT else min(2 * self._hello_wait, LONGEST_WAIT)
            self._hello_asked_at = now

    def _backoff(self, now: int) -> int:
        """Between tries to reach a board that is silent. With a long pace they grow rarer, since each costs money."""
        if not self.link or self._doubted_at is None:
            return SECOND
        return max(SECOND, min((now - self._doubted_at) // 2, self.link.pace_us // 10))

    def _ask_time(self, now: int) -> None:
        """A token is short only just after an answer, when no old reply can be on its way."""
        self._token = (self._token + 1) & SMALL
        token = self._token % SHORT_TOKENS if self._is_answered else self._token
        self._is_answered = False
        self._asked = {token: at for token, at in self._asked.items() if now - at < TOKEN_LIFE}
        self._asked[token] = now
        self._doubted_at = self._doubted_at or now
        self._time_due = now + self._backoff(now)
        self.send(ASK_TIME, token)
        if controls := self.links[-1].controls:
            controls[0].asked_time(token)

    def _link_of(self, seed: int, now: int) -> BootLink:
        if not self.links or self.links[-1].hello.seed != seed:
            self.links.append(BootLink(self.deframer.hellos[seed], now, now))
            self._replies.clear()
            self.problem = ""
        link = self.links[-1]
        lead = lead_for(link.pace_us)
        is_news = link.held_until == NEVER or now - link.heard_at > lead or link.held_until < link.synced_at
        if link.acks and now - link.synced_at > lead and is_news:
            link.held_until = now + SECOND
            self._time_due = now
        elif link.pace_us > USUAL_PACE and now - link.synced_at > link.pace_us * 7 // 8:
            self.prompt()  # while a radio is awake, and a router still knows the way back
        link.heard_at = now
        self._doubted_at = None
        if not link.acks:
            link.answered_at = now
        return link

    def _take(self, frame: Hello | Data | Snapshot | Label | Spooled | Time | Health, link: BootLink, now: int) -> None:
        about = link.hello.description
        if isinstance(frame, Time | Health):
            board_us = frame.ticks * (about.tick_ns // 1000) + frame.spare_us
            offset = self.clocks.utc_us() - self.clocks.monotonic_us()
        if isinstance(frame, Time):
            if (asked := self._asked.pop(frame.token, None)) is not None:
                link.answered_at, self._is_answered = now, True
                error = max(0, now - asked) // 2 + 1
                self._consider(Observed(Sync(board_us, now - error + offset, error), offset), link, now)
                if link.controls:
                    link.controls[0].heard_time(frame.token)
        elif isinstance(frame, Health):
            link.status = Status.of(frame, about, now + offset, self.rejected, link.status)
            link.events += frame, link.status
            if link.controls:
                link.controls[0].heard_health(frame)
            if not link.acks and board_us - link.reported_us > USUAL_PACE // 2:
                link.synced_at, link.reported_us = now, board_us
                link.events.append(Observed(Sync(board_us, now + offset, ONE_WAY_ERROR), offset))
        else:
            if isinstance(frame, Hello):
                link.hello = frame
            link.events.append(frame)

    def _consider(self, reply: Observed, link: BootLink, now: int) -> None:
        """A slow reply waited behind something, so it is asked for again, and the quickest of a few stands."""
        self._replies.append(reply)
        best = min(self._replies, key=lambda each: each.sync.error_us or 0)
        error = best.sync.error_us or 0
        if error > max(QUICK_REPLY // 2, 3 * self._usual_error // 2) and len(self._replies) < SYNC_ATTEMPTS:
            self._time_due = now
            return
        self._usual_error = error
        self._replies.clear()
        self._time_due = now + link.pace_us
        link.synced_at = now
        link.events.append(best)
