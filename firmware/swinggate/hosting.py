"""Hosts the router in a program of your own: push readings in, and get points out."""

from __future__ import annotations

import sys
from random import getrandbits
from time import sleep
from typing import TYPE_CHECKING, Any

from swinggate.core.adapter import Adapter
from swinggate.core.block import ERA, FILLED, TICK
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.gateway import Gateway, Hardware
from swinggate.core.named_point import POINT_WORDS, Point
from swinggate.maths.integers import SMALL, words

if TYPE_CHECKING:
    from collections.abc import Callable

    from swinggate.core.named_point import Channel
    from swinggate.core.points import Points
    from swinggate.ports import Port
    from swinggate.reading import Reading

    Decoded = list[tuple[str, float, Any, int]]


class HostOutput(Adapter):
    """The last output of a hosted plan. It also carries what the host must know of the inputs."""

    def __init__(self, channels: dict[int, Channel], tick_us: int, inputs: dict[str, Reading]) -> None:
        super().__init__()
        self.point = Point(channels, tick_us, words(POINT_WORDS))
        self.inputs = inputs
        self.decoded: Decoded = []
        self.holding = False

    def write(self, points: Points) -> None:
        self.point.copy_each(points.records, self._decode_held)
        self._decode_held()
        self.holding = False

    def _decode_held(self) -> int:
        point = self.point
        if self.holding:
            self.decoded.append((point.signal, point.time, point.value, point.flags))
        self.holding = True
        return 0


class Host:
    """Each method returns the points that are new, as (signal, seconds since the start, value or None, flags)."""

    def __init__(
        self,
        build: Callable[[Hardware], Gateway],
        ticks_us: Callable[[], int],
        machine: Any = None,
        console: Port | None = None,
    ) -> None:
        """`build` is the plan's. Inputs and outputs on pins need `machine`, and an output on `usb` needs `console`."""
        hardware = Hardware(ticks_us, getrandbits(30) & SMALL or 1)
        hardware.machine = machine
        hardware.sleep_us = lambda us: sleep(us / 1_000_000)
        if machine and sys.platform == "rp2":
            hardware.rp2 = __import__("rp2")
        if console:
            hardware.console = console
            if use_hardware := getattr(console, "use_hardware", None):  # those of swinggate.console need the clock
                use_hardware(hardware)
        self.gateway = build(hardware)
        self.output: Any = self.gateway.router.outputs[-1]
        self.gateway.router.start()

    def push(self, asset: str, values: dict[str, Any], taken: float | None = None) -> Decoded:
        """One reading of an `external` input. A point left out is absent, and None is bad.

        It arrives now. `taken`, in seconds since the start, is when it was taken, if that was not now.
        """
        if asset not in self.output.inputs:
            raise ValueError(f"no external input is named {asset!r}: there are {list(self.output.inputs)}")
        reading, clock = self.output.inputs[asset], self.gateway.clock
        for name in values:
            if name not in reading.points:
                raise ValueError(f"{asset!r} has no point {name!r}: it has {list(reading.points)}")
        self._advance()
        rows = reading.block.rows
        at = reading.at = reading.block.add(clock.era, clock.tick)
        filled, rows[FILLED] = rows[FILLED], at  # so that a wrong value leaves no half reading
        for name in values:
            reading[name] = values[name]
        if taken is not None:
            ticks = round(taken * 1_000_000 / clock.tick_us)
            rows[at + ERA], rows[at + TICK] = ticks >> TICK_BITS, ticks & TICK_MASK
        rows[FILLED] = filled
        self.gateway.router.route()
        return self._take()

    def step(self) -> Decoded:
        """Polls the inputs and outputs, and runs the timers."""
        self._advance()
        return self._take()

    def flush(self) -> Decoded:
        """Makes the doors and inventories emit what they hold. Call it before your program ends."""
        self._advance()
        self.gateway.router.flush()
        return self._take()

    def _advance(self) -> None:
        gateway = self.gateway
        gateway.step()
        gateway.router.route()
        gateway.router.tick(gateway.clock.era, gateway.clock.tick)

    def _take(self) -> Decoded:
        decoded: Decoded = self.output.decoded
        self.output.decoded = []
        return decoded
