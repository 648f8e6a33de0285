"""What a user's own input, filter, action or output derives from, and what runs it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import Adapter

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware
    from swinggate.reading import Reading


class Plugin:
    """An input adds `read(reading)`, a filter `process(reading)`, and an output `write(point)`.

    An action adds `process(reading, result)` or, for time-aligned frames, `process_frame(frame, index, result)`.
    """

    options: dict[str, Any]  # from the gateway file
    hardware: Hardware

    def start(self) -> None:
        """Called on a new instance at boot, and after each stop or failure."""

    def stop(self) -> None:
        """Called when it is stopped, or has failed."""

    def flush(self, result: Reading | None) -> None:
        """Emit what is held back: a replay has ended, say. Only an action without frames gets a result to fill in."""

    def gap(self, asset: str) -> None:
        """A filter's or action's readings of this asset were interrupted."""

    def after_stall(self, microseconds: int) -> None:
        """An input was not asked for so long, while flash was written. An RP2's interrupts were off."""

    def lost(self, count: int) -> None:
        """So many points were dropped before the next that an output gets."""


class Loader:
    def __init__(self, module: str, name: str, options: dict[str, Any]) -> None:
        self.module = module
        self.name = name
        self.options = options

    def start(self, adapter: Adapter) -> Any:
        """A new instance, so that nothing of a failed one lives on."""
        plugin = getattr(__import__(self.module), self.name)()
        plugin.options = self.options
        plugin.hardware = adapter.router.gateway.hardware
        plugin.start()
        return plugin


class PluginAdapter(Adapter):
    def __init__(self, loader: Loader, counters: int = 0) -> None:
        super().__init__(counters)
        self.loader = loader
        self.plugin: Any = None

    def start(self) -> None:
        self.plugin = self.loader.start(self)

    def stop(self, era: int, tick: int) -> None:
        self.plugin.stop()

    def flush(self) -> None:
        self.plugin.flush(None)
