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
from swinggate.shim import const, micropython, ptr32

if TYPE_CHECKING:
    from swinggate.core.block import Block

PART_BITS = const(15)  # wide numbers are held in parts whose products fit a word
_PART_MASK = const((1 << PART_BITS) - 1)
_SINE_OF_120 = const(929887697)  # times 2**30

# The cells are the arctangents, a group for each phase, a scale for each result, and room to work in.
_PHASES = const(STEPS)
_BIAS_HIGH = const(0)  # of the magnitude
_BIAS_LOW = const(1)
_GAIN = const(2)  # as a fraction; it also divides by 3 and undoes the gains of CORDIC
_ANGLE_BIAS = const(3)
_ANGLE_STEP = const(4)  # in 2**-60 turns, as four parts, the lowest first
_PHASE = const(8)
_SCALES = const(_PHASES + 3 * _PHASE)  # a fraction, and bits to shift left by
_VECTORS = const(_SCALES + 12)
_SHIFT = const(_VECTORS + 6)  # how far left the magnitudes were shifted
WORKING_WORDS = const(7)


@micropython.viper
def _load(cells: ptr32, vector: int, phase: int, rows: ptr32, at: int) -> int:
    """Takes a frame's phasors as (length, angle), and returns their flags. It overwrites the magnitudes' flags."""
    first = at + POINTS
    flags = 0
    highs = 0
    lows = 1
    at = first
    vector = _VECTORS
    phase = _PHASES
    while vector < _SHIFT:
        flags |= rows[at + 1] | rows[at + 3]
        low = (rows[at] & _PART_MASK) + cells[phase + _BIAS_LOW]
        high = (rows[at] >> PART_BITS) + cells[phase + _BIAS_HIGH] + (low >> PART_BITS)
        low &= _PART_MASK
        if high < 0:
            high = -1 - high
            low = _PART_MASK + 1 - low
            rows[at + 1] = HALF_TURN  # a negative length points the other way
        else:
            rows[at + 1] = 0
        cells[vector] = high
        cells[vector + 1] = low
        highs |= high
        lows |= low
        at += 4
        vector += 2
        phase += _PHASE
    if flags & (BAD | ABSENT):
        return flags & (ABSENT - 1) | BAD
    shift = 0
    while highs >> 14:
        highs >>= 1
        shift -= 1
    if shift == 0:
        highs = (highs << PART_BITS) + lows
        while highs < 1 << 27:
            highs <<= 2
            shift += 2
    cells[_SHIFT] = shift
    at = first
    vector = _VECTORS
    phase = _PHASES
    while vector < _SHIFT:
        if shift < 0:
            high = (cells[vector] << (PART_BITS + shift)) + (cells[vector + 1] >> (0 - shift))
        else:
            high = ((cells[vector] << PART_BITS) + cells[vector + 1]) << shift
        cells[vector] = int(fraction_of(high, cells[phase + _GAIN]))
        # The stored angle times its step, less whole turns.
        high = rows[at + 2] >> PART_BITS
        low = rows[at + 2] & _PART_MASK
        step = phase + _ANGLE_STEP
        angle = (((high * cells[step + 2]) & _PART_MASK) + ((low * cells[step + 3]) & _PART_MASK)) & _PART_MASK
        angle = ((angle << PART_BITS) + ((high * cells[step + 1]) & SMALL)) & SMALL
        angle = (angle + low * cells[step + 2]) & SMALL
        angle += ((high * cells[step]) >> PART_BITS) + ((low * cells[step + 1]) >> PART_BITS)
        cells[vector + 1] = ((angle & SMALL) ^ rows[at + 1]) - SMALL - 1 + cells[phase + _ANGLE_BIAS]
        at += 4
        vector += 2
        phase += _PHASE
    return flags


@micropython.viper
def _combine(cells: ptr32) -> None:
    """Replaces the phases with the sequences, all in rectangular form."""
    x = cells[_VECTORS + 2] + cells[_VECTORS + 4]
    y = cells[_VECTORS + 3] + cells[_VECTORS + 5]
    across_x = int(fraction_of(cells[_VECTORS + 5] - cells[_VECTORS + 3], _SINE_OF_120))
    across_y = int(fraction_of(cells[_VECTORS + 2] - cells[_VECTORS + 4], _SINE_OF_120))
    cells[_VECTORS + 4] = cells[_VECTORS] + x
    cells[_VECTORS + 5] = cells[_VECTORS + 1] + y
    x = cells[_VECTORS] - (x >> 1)
    y = cells[_VECTORS + 1] - (y >> 1)
    cells[_VECTORS] = x + across_x
    cells[_VECTORS + 1] = y + across_y
    cells[_VECTORS + 2] = x - across_x
    cells[_VECTORS + 3] = y - across_y


@micropython.viper
def _store(cells: ptr32, rows: ptr32, at: int, flags: int) -> None:
    """Writes the sequences in their points' own steps."""
    result = 0
    while result < 6:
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
                flags = _load(cells, 0, 0, rows, at)
                if not flags & BAD:
                    to_rectangular(0, 0, 0, cells, _VECTORS, _SHIFT)
                    _combine(cells)
                    to_polar(0, 0, 0, cells, _VECTORS, _SHIFT)
                _store(cells, results, out, flags)
            at += rows[WIDTH]
            out += results[WIDTH]
