"""One `control` action, repeated until a health report shows that the board has done it."""

from swinggate.outputs.protocol import ASK_HEALTH, ASK_TIME, EVERY_ADAPTER, FLUSH, START, STOP_ADAPTER
from swinggate.outputs.spool_files import BLOCK
from swinggate_common.errors import UserError, suggest
from swinggate_host.store.clock import SECOND
from swinggate_host.store.notes import Status
from swinggate_host.wire.description import Description
from swinggate_host.wire.frames import Health

ACTIONS = {"list": 0, "start": START, "stop": STOP_ADAPTER, "flush": FLUSH}
COMMANDS_A_ROUND = 8  # an ESP32 drops input past 260 bytes


def adapter_numbers(description: Description, action: str, adapter: str | None) -> list[int]:
    """The children of a collection share a name. Raises UserError if the action cannot be done."""
    names = [each.name for each in description.adapters]
    if not description.acks:
        raise UserError(f"{description.gateway} has `acks = false`, so it takes no commands.")
    if adapter is not None and adapter not in names:
        raise UserError(f"{description.gateway} has no adapter {adapter!r}. {suggest(adapter, dict.fromkeys(names))}")
    numbers = [number for number, name in enumerate(names) if adapter in (name, None)]
    if action == "stop" and adapter and set(numbers) & _own_link(description):
        raise UserError(f"{adapter!r} carries these commands, so nothing could start it again. Stop another adapter.")
    return numbers


def can_spool(description: Description, status: Status) -> bool:
    """Whether the board would keep all that it holds through a restart."""
    links = [adapter for adapter in status.adapters if adapter.type == "link"]
    has_room = status.spool_used + status.queue_used + 2 * BLOCK <= status.spool_size
    return description.spool and has_room and len(links) == 1 and not links[0].error.startswith("spool")


def _own_link(description: Description) -> set[int]:
    names = (description.output, description.output.rpartition(".")[0])
    return {number for number, each in enumerate(description.adapters) if each.type == "link" and each.name in names}


class Control:
    """A round is some commands, a request for the time, and one for health.

    The time's token marks a place in the stream: a health report after it shows the commands' effect.
    """

    def __init__(self, description: Description, action: str, adapter: str | None, request: int = 0) -> None:
        self.description = description
        self.request = request
        self.kind = ACTIONS[action]
        self.is_for_all = adapter is None
        self.own = _own_link(description)
        numbers = adapter_numbers(description, action, adapter)
        self.left = numbers if self.kind else []
        self.health: Health | None = None  # once it is done
        self.failure = ""
        self._round: list[int] = []
        self._before: Health | None = None
        self._due: int | None = None
        self._wait = SECOND
        self._tokens: set[int] = set()
        self._is_past_mark = False

    def commands(self, now: int) -> list[tuple[int, int]]:
        if self.health or (self._due is not None and now < self._due):
            return []
        self._wait = SECOND if self._due is None else min(2 * self._wait, 8 * SECOND)
        self._due = now + self._wait
        self._tokens.clear()
        self._is_past_mark = False
        # The first round only learns the counters to compare with.
        self._round = (self.left if self.is_for_all else self.left[:COMMANDS_A_ROUND]) if self._before else []
        if self._round and self.is_for_all:
            commands = [(self.kind, EVERY_ADAPTER)]
        else:
            commands = [(self.kind, number) for number in self._round]
            commands += [(FLUSH, number) for number in sorted(self.own)[:2] if self._round]
        return [*commands, (ASK_TIME, 0), (ASK_HEALTH, 0)]

    def asked_time(self, token: int) -> None:
        self._tokens.add(token)

    def heard_time(self, token: int) -> None:
        self._is_past_mark |= token in self._tokens

    def heard_health(self, health: Health) -> None:
        if self.health or not self._is_past_mark:
            return
        done = {number for number in self._round if self._is_done(number, health)}
        self.left = [number for number in self.left if number not in done]
        self._before, self._due, self._is_past_mark = health, None, False
        self._tokens.clear()
        if not self.left:
            self.health = health

    def _is_done(self, number: int, health: Health) -> bool:
        assert self._before
        adapter = health.adapters[number]
        if self.kind == FLUSH:
            return health.rejected_commands == self._before.rejected_commands
        if self.kind == STOP_ADAPTER:
            return number in self.own or not adapter.running
        if not adapter.running and adapter.errors != self._before.adapters[number].errors:
            self.failure = f"{self.description.adapters[number].name} fails as it starts: {adapter.error}"
            return True
        return adapter.running
