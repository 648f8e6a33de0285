"""A simulated board: the real `main.py` and firmware on CPython, with stand-ins for MicroPython's modules."""

from swinggate_sim.board.board import SimulatedBoard
from swinggate_sim.board.flash import PICO_SIZE, PICO_W_SIZE, Flash
from swinggate_sim.board.profiles import ESP32, RP2, TICKS_PERIOD, Profile, profile_of

__all__ = [
    "ESP32",
    "PICO_SIZE",
    "PICO_W_SIZE",
    "RP2",
    "TICKS_PERIOD",
    "Flash",
    "Profile",
    "SimulatedBoard",
    "profile_of",
]
