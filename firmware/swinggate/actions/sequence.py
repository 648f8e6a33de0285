"""The positive, negative and zero sequences of three phasors.

A frame has the magnitude and angle of A, B and C. With a = 1 at 120 degrees, the sequences are a third of
A + aB + aaC, of A + aaB + aC, and of A + B + C. The magnitudes of each frame are first shifted to fill 29 bits, so the
precision is the same at any size.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.actions.concentrator import Concentrator, start_results
from swinggate.core.block import FIRST, POINTS, STOP, WIDTH
from swinggate.maths.integers import SMALL
from swinggate.maths.phasors import HALF_TURN, STEPS, fraction_of, to_polar, to_rectangular
from swinggate.quality import ABSENT, BAD, NO_READING, OVER_RANGE
from swinggate.shim import const, fast_ptr32, inline, micropython, ptr32, view

if TYPE_CHECKING:
    from swinggate.core.block import Block

PART_BITS = const(15)  # wide numbers are held in parts whose products fit a word
_PART_MASK = const((1 << PART_BITS) - 1)
_SINE_OF_120 = const(929887697)  # times 2**30

# The cells are the arctangents, a group for each phase, a scale for each result, and room to work in.
_PHASES = const(STEPS)
BIAS_HIGH = const(0)  # of the magnitude
BIAS_LOW = const(1)
GAIN = const(2)  # as a fraction; it also divides by 3 and undoes the gains of CORDIC
ANGLE_BIAS = const(3)
ANGLE_STEP = const(4)  # in 2**-60 turns, as four parts, the lowest first
PHASE_WORDS = const(8)
_SCALES = const(_PHASES + 3 * PHASE_WORDS)  # a fraction, and bits to shift left by
_RESULTS = const(6)  # a magnitude and an angle for each sequence
_VECTORS = const(_SCALES + 2 * _RESULTS)
_SHIFT = const(_VECTORS + _RESULTS)  # how far left the magnitudes were shifted
WORKING_WORDS = const(7)

# A vector is first a magnitude in two parts, then polar, then rectangular.
_HIGH = const(0)
_LOW = const(1)
_LENGTH = const(0)
_ANGLE = const(1)
_X = const(0)
_Y = const(1)
_VECTOR = const(2)
_A = const(_VECTORS)
_B = const(_A + _VECTOR)
_C = const(_B + _VECTOR)
_POSITIVE = const(_A)
_NEGATIVE = const(_B)
_ZERO = const(_C)

# A phasor in a frame.
_MAGNITUDE = const(0)
_MAGNITUDE_FLAGS = const(1)
_REVERSAL = const(1)  # in place of those: HALF_TURN for a negative magnitude, which points the other way, or 0
_STORED_ANGLE = const(2)
_ANGLE_FLAGS = const(3)
_PHASOR = const(4)


@micropython.viper
def _load(cells: ptr32, rows: ptr32, at: int) -> int:
    """Takes a frame's phasors as polar vectors, and returns their flags. It overwrites the magnitudes' flags."""
    phasors = view(rows, at + POINTS)
    flags = _load_magnitudes(cells, phasors)
    if flags & (BAD | ABSENT):
        return flags & (ABSENT - 1) | BAD
    cells[_SHIFT] = _shift_to_fill(view(cells, _VECTORS))
    _make_polar(cells, phasors, cells[_SHIFT])
    return flags


@inline
def _load_magnitudes(cells: ptr32, phasor: ptr32) -> int:
    flags = number = 0
    while number != 3:
        flags |= phasor[_MAGNITUDE_FLAGS] | phasor[_ANGLE_FLAGS]
        _load_magnitude(_vector(cells, number), _phase(cells, number), phasor)
        phasor = view(phasor, _PHASOR)
        number += 1
    return flags


@inline
def _vector(cells: ptr32, number: int) -> ptr32:
    return view(cells, _VECTORS + number * _VECTOR)


@inline
def _phase(cells: ptr32, number: int) -> ptr32:
    return view(cells, _PHASES + number * PHASE_WORDS)


@inline
def _load_magnitude(vector: ptr32, phase: ptr32, phasor: ptr32) -> None:
    """Its size, with its bias added."""
    low = (phasor[_MAGNITUDE] & _PART_MASK) + phase[BIAS_LOW]
    high = (phasor[_MAGNITUDE] >> PART_BITS) + phase[BIAS_HIGH] + (low >> PART_BITS)
    low &= _PART_MASK
    phasor[_REVERSAL] = 0
    if high < 0:
        high = -1 - high
        low = _PART_MASK + 1 - low
        phasor[_REVERSAL] = HALF_TURN
    vector[_HIGH] = high
    vector[_LOW] = low


@inline
def _shift_to_fill(vectors: fast_ptr32) -> int:
    """How far left the magnitudes must go, for the largest to have 28 or 29 bits."""
    highs = vectors[_HIGH] | vectors[_VECTOR + _HIGH] | vectors[2 * _VECTOR + _HIGH]
    lows = vectors[_LOW] | vectors[_VECTOR + _LOW] | vectors[2 * _VECTOR + _LOW]
    shift = 0
    while highs >> (29 - PART_BITS):
        highs >>= 1
        shift -= 1
    if shift == 0:
        whole = (highs << PART_BITS) + (lows | 1)
        while whole >> 27 == 0:
            whole <<= 2
            shift += 2
    return shift


@inline
def _make_polar(cells: ptr32, phasor: ptr32, shift: int) -> None:
    number = 0
    while number != 3:
        vector = _vector(cells, number)
        phase = _phase(cells, number)
        length = _joined(vector[_HIGH], vector[_LOW], shift)
        vector[_LENGTH] = int(fraction_of(length, phase[GAIN]))
        angle = _within_turn(phasor[_STORED_ANGLE], view(phase, ANGLE_STEP))
        vector[_ANGLE] = (angle ^ phasor[_REVERSAL]) - SMALL - 1 + phase[ANGLE_BIAS]
        phasor = view(phasor, _PHASOR)
        number += 1


@inline
def _joined(high: int, low: int, shift: int) -> int:
    return (high << (PART_BITS + shift)) + (low >> (0 - shift) if shift < 0 else low << shift)


@inline
def _within_turn(stored: int, step: fast_ptr32) -> int:
    """A stored angle times the four parts of its step, less whole turns. A turn is 2**30."""
    high = stored >> PART_BITS
    low = stored & _PART_MASK
    angle = (((high * step[2]) & _PART_MASK) + ((low * step[3]) & _PART_MASK)) & _PART_MASK
    angle = ((angle << PART_BITS) + ((high * step[1]) & SMALL)) & SMALL
    angle = (angle + low * step[2]) & SMALL
    return (angle + ((high * step[0]) >> PART_BITS) + ((low * step[1]) >> PART_BITS)) & SMALL


@micropython.viper
def _combine(cells: ptr32) -> None:
    """Replaces the phases with the sequences, all in rectangular form."""
    x = cells[_B + _X] + cells[_C + _X]
    y = cells[_B + _Y] + cells[_C + _Y]
    across_x = int(fraction_of(cells[_C + _Y] - cells[_B + _Y], _SINE_OF_120))
    across_y = int(fraction_of(cells[_B + _X] - cells[_C + _X], _SINE_OF_120))
    cells[_ZERO + _X] = cells[_A + _X] + x
    cells[_ZERO + _Y] = cells[_A + _Y] + y
    x = cells[_A + _X] - (x >> 1)
    y = cells[_A + _Y] - (y >> 1)
    cells[_POSITIVE + _X] = x + across_x
    cells[_POSITIVE + _Y] = y + across_y
    cells[_NEGATIVE + _X] = x - across_x
    cells[_NEGATIVE + _Y] = y - across_y


@micropython.viper
def _store(cells: ptr32, rows: ptr32, at: int, flags: int) -> None:
    """Writes the sequences in their points' own steps."""
    result = 0
    while result < _RESULTS:
        value = 0
        own = flags
        if (flags & BAD) == 0:
            value = int(fraction_of(cells[_VECTORS + result], cells[_SCALES + 2 * result]))
            shift = cells[_SCALES + 2 * result + 1]
            if (result & 1) == 0:
                shift -= cells[_SHIFT]
            if shift < -30:
                value = 0
            elif shift < 0:
                value = ((value >> (-1 - shift)) + 1) >> 1
            elif shift > 30 or (value > 0 and value >> (31 - shift)):
                own |= BAD | OVER_RANGE if value else 0
                value = 0
            else:
                value <<= shift
        rows[at + POINTS + 2 * result] = value
        rows[at + POINTS + 2 * result + 1] = own
        result += 1


class Sequence(Concentrator):
    results: Block

    def __init__(
        self, settings: list[int], inputs: dict[Block, ptr32], frames: Block, results: Block, cells: ptr32
    ) -> None:
        super().__init__(settings, inputs, frames, results)
        self.cells = cells

    def process_frames(self, frames: Block) -> None:
        cells, rows, results = self.cells, frames.rows, self.results.rows
        out = start_results(results, rows)
        at = rows[FIRST]
        while at < rows[STOP]:
            if not rows[at + POINTS + 1] & NO_READING:
                flags = _load(cells, rows, at)
                if not flags & BAD:
                    to_rectangular(0, 0, 0, cells, _VECTORS, _SHIFT)
                    _combine(cells)
                    to_polar(0, 0, 0, cells, _VECTORS, _SHIFT)
                _store(cells, results, out, flags)
            at += rows[WIDTH]
            out += results[WIDTH]
