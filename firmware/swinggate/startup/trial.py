"""A new release's first boot. Any reset returns to the release before, until TRIED is renamed to ACTIVE.

TRIED starts with three words: the release, the seconds within which it must be confirmed, and how.
"""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING, Any

from swinggate.core.gateway import Restart
from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.boot import Supervisor
    from swinggate.core.gateway import Gateway

ACTIVE = "/swinggate_releases/active"
TRIED = "/swinggate_releases/tried"
BY_LINK = "link"  # a CONFIRM command, and the gateway runs on
BY_COLLECTOR = "collector"  # the same, but nobody reads the console, so a verdict is added to TRIED
BY_REPL = "repl"  # the gateway stops, and the host does the rename
ON_TRIAL = b"on trial"  # a link's note meanwhile
VERDICT = b"swinggate trial: "  # then `passed FREE_HEAP`, `adapter NUMBER ERROR`, `raised ERROR` or `unconfirmed WHY`
PROBATION_MS = const(2000)  # it must run this long
_LULL_PATIENCE_MS = const(2000)
_LAST_WORDS_MS = const(1000)
_VERDICT_REPEATS = const(5)  # a second apart, since the host may still be opening the port


class Trial:
    timer: Any = None
    links: Any = None
    started_ms = confirmed_ms = 0
    is_lenient = False

    def __init__(self, supervisor: Supervisor, machine: Any) -> None:
        self.supervisor = supervisor
        self.machine = machine
        self.began = time.ticks_ms()  # type: ignore[attr-defined]
        with open(TRIED) as file:
            _, seconds, self.way = file.read().split()[:3]
        self.limit_ms = 1000 * int(seconds)

    def be_lenient(self) -> None:
        """A gateway that wants no watchdog may block for as long as the trial lasts."""
        self.is_lenient = True
        if sys.platform == "rp2":  # its watchdog cannot wait that long
            self.timer = self.machine.Timer(-1)
            self.timer.init(mode=self.timer.PERIODIC, period=1000, callback=self._feed_until_limit)
        else:
            self.machine.WDT(timeout=self.limit_ms)

    def judge(self, gateway: Gateway) -> bool:
        """Call it before each pass. True once the release is confirmed. One that fails resets the board."""
        age = self._age()
        is_first = self.links is None
        adapters = gateway.router.adapters
        for number in range(len(adapters)):
            error = adapters[number].error
            if error and (is_first or error.startswith(b"MemoryError")):  # a later error may be the sensor's
                self.end(b"adapter " + str(number).encode() + b" " + error)
        if is_first:
            self.started_ms = age
            self.links = [each for each in gateway.router.outputs if getattr(each, "acks", False)]
            self._note(ON_TRIAL)
        if age - self.started_ms < PROBATION_MS:
            return False
        if self.way == BY_REPL:
            self.end(b"passed " + str(gateway.hardware.free_heap()).encode())
        if age > self.limit_ms and not self.confirmed_ms:
            self._give_up(gateway, age)
            return False
        for link in self.links:
            if link.confirmed:
                self.confirmed_ms = self.confirmed_ms or age
                if not gateway.in_lull() and age - self.confirmed_ms < _LULL_PATIENCE_MS:
                    return False
                self._confirm(gateway)
                return True
        return False

    def fail(self, error: Exception) -> None:
        self._tell(b"raised " + repr(error).encode())

    def end(self, verdict: bytes) -> None:
        self._tell(verdict)
        raise Restart

    def _give_up(self, gateway: Gateway, age: int) -> None:
        """A link that works is given time to send all that was sampled."""
        router = gateway.router
        for adapter in router.adapters:
            if adapter not in router.outputs:
                router.stop_adapter(adapter, gateway.clock.era, gateway.clock.tick)
        router.flush()
        if age > self.limit_ms + _LAST_WORDS_MS or not any(link.queue.frames for link in self.links):
            self.end(b"unconfirmed " + b"".join(link.port.problem for link in self.links))

    def _tell(self, verdict: bytes) -> None:
        if self.way == BY_COLLECTOR:
            with open(TRIED, "ab") as file:
                file.write(verdict)
            return
        self.supervisor.release_console()
        for _ in range(_VERDICT_REPEATS):
            self.supervisor.feed()
            sys.stdout.buffer.write(b"\r\n" + VERDICT + verdict + b"\r\n")
            time.sleep_ms(1000)  # type: ignore[attr-defined]

    def _confirm(self, gateway: Gateway) -> None:
        gateway.clock.read()
        os.rename(TRIED, ACTIVE)
        gateway.after_stall()
        self._note(b"")
        if self.timer:
            self.timer.deinit()
        if self.is_lenient:
            self.supervisor.stop_watchdog()

    def _note(self, note: bytes) -> None:
        for link in self.links:
            link.note, link.note_length, link.health_due = note, len(note), True
            link.commands.is_on_trial = bool(note)

    def _age(self) -> int:
        return time.ticks_diff(time.ticks_ms(), self.began)  # type: ignore[attr-defined, no-any-return]

    def _feed_until_limit(self, _: object) -> None:
        if self._age() < self.limit_ms:
            self.supervisor.feed()
