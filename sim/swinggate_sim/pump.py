"""A made-up pump that idles, spins up, operates and spins down, as its sensors would record it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swinggate_sim.recordings.model import BAD, GOOD, Batch, Cells

START_NS = 1_767_254_400 * 10**9  # 2026-01-01 08:00 UTC
PERIODS_NS = {"vibration": 5 * 10**6, "PLC": 500 * 10**6}
FULL_SPEED = 1480  # rpm
RESONANCE = 900  # rpm
VANES = 3
# As shares of the whole run.
STARTED, UP_TO_SPEED, STOPPED, AT_REST = 0.07, 0.24, 0.91, 0.96
CAVITATION = 0.62
LOOSE_CABLE = (0.42, 0.435)


class Pump:
    def __init__(self, seconds: int = 480, seed: int = 1) -> None:
        self.seconds = seconds
        self.seed = seed

    def batch(self, asset: str, points: Sequence[str]) -> Batch:
        """All of an asset's readings: `vibration` has `acceleration`, and `PLC` has `run` and `speed`."""
        offsets = np.arange(0, self.seconds * 10**9, PERIODS_NS[asset], dtype=np.int64)
        along = offsets / (self.seconds * 1e9)
        random = np.random.default_rng(self.seed)
        cells = self._vibration(along, random) if asset == "vibration" else self._controller(along, random)
        return Batch(START_NS + offsets, None, [cells[point] for point in points], 1.0)

    def _controller(self, along: NDArray[np.float64], random: np.random.Generator) -> dict[str, Cells]:
        speed = _speed(along)
        measured = np.rint(speed * (1 + random.normal(0, 0.002, len(along))))
        run = ((along >= STARTED) & (along < STOPPED)).astype(np.float64)
        good = np.full(len(along), GOOD, np.uint8)
        return {"run": Cells(run, good), "speed": Cells(measured, good)}

    def _vibration(self, along: NDArray[np.float64], random: np.random.Generator) -> dict[str, Cells]:
        """In g: unbalance at the shaft's speed, the vanes passing, and the rumble of the flow."""
        speed = _speed(along)
        load = speed / FULL_SPEED
        angle = 2 * np.pi * np.cumsum(speed / 60) * PERIODS_NS["vibration"] / 1e9
        unbalance = 0.45 * load**2 * (1 + 4.5 * _bump(speed, RESONANCE, 110)) * (1 + 0.07 * np.sin(23 * along))
        rumble = 0.02 + 0.07 * load + 0.22 * _bump(along, CAVITATION, 0.022)
        acceleration = unbalance * np.sin(angle) + 0.25 * load * np.sin(VANES * angle) + random.normal(0, rumble)
        is_loose = (along >= LOOSE_CABLE[0]) & (along < LOOSE_CABLE[1])
        state = np.where(is_loose, BAD, GOOD).astype(np.uint8)
        return {"acceleration": Cells(np.where(is_loose, 0, acceleration.round(3)), state)}


def _speed(along: NDArray[np.float64]) -> NDArray[np.float64]:
    ramp = np.interp(along, [STARTED, UP_TO_SPEED + 0.012, STOPPED, AT_REST + 0.003], [0, 1, 1, 0])
    speed: NDArray[np.float64] = FULL_SPEED * np.sin(ramp * np.pi / 2) ** np.where(along < STOPPED, 1.3, 2)
    return speed


def _bump(values: NDArray[np.float64], middle: float, width: float) -> NDArray[np.float64]:
    return np.exp(-(((values - middle) / width) ** 2))
