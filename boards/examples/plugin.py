"""Two plug-ins. They count in whole steps, so they allocate nothing on a board."""

from swinggate.plugin import Plugin
from swinggate.quality import SUSPECT
from swinggate.reading import Reading


class Despike(Plugin):
    """A filter: a lone leap of more than `limit_steps` is replaced by the value before it, and flagged."""

    def start(self) -> None:
        self.limit = self.options["limit_steps"]
        self.last: int | None = None
        self.leapt = False

    def gap(self, asset: str) -> None:
        self.start()

    def process(self, reading: Reading) -> None:
        level = reading.steps("level")
        leaps = level is not None and self.last is not None and abs(level - self.last) > self.limit
        self.leapt = leaps and not self.leapt
        if self.leapt:
            reading.set_steps("level", self.last)
            reading.flag("level", SUSPECT)
        else:
            self.last = level


class Starts(Plugin):
    """An action: counts the times that the pump starts."""

    def start(self) -> None:
        self.starts = 0
        self.was_on: bool | None = None

    def process(self, reading: Reading, result: Reading) -> None:
        is_on = reading["pump"]
        if is_on and self.was_on is False:
            self.starts += 1
            result["count"] = self.starts
        self.was_on = is_on
