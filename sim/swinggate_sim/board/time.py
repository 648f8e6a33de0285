"""The stand-in `time` module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate_sim.board.profiles import TICKS_PERIOD

if TYPE_CHECKING:
    from swinggate_sim.board.board import SimulatedBoard


class SimulatedTime:
    def __init__(self, board: SimulatedBoard) -> None:
        self.board = board

    def ticks_us(self) -> int:
        return (self.board.first_ticks_us + self.board.microseconds()) % TICKS_PERIOD

    def ticks_ms(self) -> int:
        return (self.board.first_ticks_us + self.board.microseconds()) // 1000 % TICKS_PERIOD

    def ticks_add(self, ticks: int, delta: int) -> int:
        return (ticks + delta) % TICKS_PERIOD

    def ticks_diff(self, later: int, earlier: int) -> int:
        return (later - earlier + TICKS_PERIOD // 2) % TICKS_PERIOD - TICKS_PERIOD // 2

    def sleep_us(self, microseconds: float) -> None:
        self.board.stall(microseconds / 1e6 / self.board.rate)

    def sleep_ms(self, milliseconds: int) -> None:
        self.sleep_us(1e3 * milliseconds)

    def sleep(self, seconds: float) -> None:
        self.sleep_us(1e6 * seconds)

    def time(self) -> int:
        """From the port's epoch. With no battery, the calendar starts again at each boot."""
        profile = self.board.profile
        return profile.first_date - profile.epoch + self.board.microseconds() // 10**6
