"""Carries a deploy's requests to one board, in turn, and repeats each until it is answered."""

import re
from collections import deque

from swinggate.outputs.receiver import DONE, WORKING
from swinggate_host.store.clock import SECOND
from swinggate_host.wire.frames import Reply

SHORTEST_WAIT = SECOND // 10
PATIENCE = 10 * SECOND
REMEMBERED = 8  # of the latest requests
_DIGITS = re.compile(r"#?[0-9a-f]{4,}")


class Exchange:
    def __init__(self) -> None:
        self.first = -1  # the number of this batch's first request
        self.replies: list[Reply] = []
        self.lines: deque[bytes] = deque()  # still to be answered. A refusal or a long silence empties it.
        self._sent: deque[str] = deque(maxlen=REMEMBERED)
        self._round_trips: deque[tuple[int, int]] = deque(maxlen=REMEMBERED)  # each with its line's length
        self._sendings = self._sent_at = self._due = self._heard_at = 0

    def begin(self, first: int, lines: list[bytes]) -> None:
        """The lines are commands, numbered from `first`."""
        self.first, self.lines, self.replies, self._sendings = first, deque(lines), [], 0

    def due(self, now: int) -> bytes:
        if not self.lines or (self._sendings and now < self._due):
            return b""
        if not self._sendings:
            self._sent_at = self._heard_at = now
            self._sent.append(self.lines[0].decode())
        wait = self._wait_for(len(self.lines[0]))
        if now - self._heard_at > PATIENCE + 4 * wait:
            self.lines.clear()
            return b""
        self._due = now + wait + wait * min(self._sendings, 16) // 4
        self._sendings += 1
        return self.lines[0]

    def _wait_for(self, length: int) -> int:
        """The quickest round trip shows the link's own speed, since the others may have been lost and repeated."""
        scaled = (max(took, min(SECOND // 2, took * length // theirs)) for took, theirs in self._round_trips)
        return max(SHORTEST_WAIT, 3 * min(scaled, default=SECOND // 4))

    def heard(self, reply: Reply, now: int) -> None:
        if self.lines and reply.request == self.first + len(self.replies):
            self._heard_at = now
            if reply.status != WORKING:
                self._round_trips.append((now - self._sent_at, len(self.lines[0])))
                self.replies.append(reply)
                self.lines.popleft() if reply.status == DONE else self.lines.clear()
                self._sendings = 0

    def without_echo(self, text: str) -> str:
        """A board that has dropped to its REPL repeats what it is sent, or the end of it, which may be a secret."""
        return _DIGITS.sub(lambda found: "" if any(found[0] in line for line in self._sent) else found[0], text)
