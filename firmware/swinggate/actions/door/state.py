"""The words of a Door's state: a header, then a column for each point. Helpers call their column `door`.

A column is the slots below, a buffer of held samples, and a table of carried points. A place is an index into it.
"""

from swinggate.core.features import WITH_CARRY
from swinggate.shim import const, inline, ptr32

LOOKAHEAD = const(16)  # samples

# The header. It starts with the counters.
EXEMPT = const(0)  # samples inside min_interval
TIME_STEPS = const(1)  # samples that were not after the one before
COUNTERS = const(2)
STRIDE = const(2)  # words in a column
ROOM = const(3)  # words of points that one column may emit in a call
NEXT_COLUMN = const(4)  # to work on
COLUMNS_END = const(5)
COLUMNS = const(6)

# A column's settings, which the plan gives.
POINT = const(0)  # where its value is in a row
OUT_CHANNEL = const(1)
MODE = const(2)
SCALE = const(3)  # tolerances and rises are in 1/scale of a step
BASE_TOLERANCE = const(4)
MIN_INTERVAL = const(5)  # ticks
MAX_INTERVAL = const(6)
QUARTER_TURN = const(7)  # in steps, for an angle that is read along lines; otherwise 0
HURRIED = const(8)  # end a line rather than use wide arithmetic
SETTINGS = const(9)
# What the level of widening sets.
LEVEL = const(9)  # as the bits for a point's flags
TOLERANCE = const(10)
GRID = const(11)  # steps between the values that a fitted door sends; 0 for other doors
SWING = const(12)  # half the largest rise of one line, in steps
# The newest sample. Every tick in a column counts from the start of this era, so older ones may be negative.
NEWEST_FLAGS = const(13)  # all held samples have these
NEWEST_ERA = const(14)
NEWEST_TICK = const(15)
# The anchor. A fitted one is ANCHOR_INDEX times the grid, which is ANCHOR_OFFSET more than its sample's value.
ANCHOR_TICK = const(16)
ANCHOR_VALUE = const(17)
ANCHOR_OFFSET = const(18)
ANCHOR_INDEX = const(19)
# The door's edges are the slopes LOW / LOW_RUN and HIGH / HIGH_RUN. Wide open, they are -1 / 0 and 1 / 0.
LOW = const(20)
LOW_RUN = const(21)
HIGH = const(22)
HIGH_RUN = const(23)
VALUE_BITS = const(24)  # no value so far has had more
HORIZON = const(25)  # a shorter run than this meets no limit, and needs no checks; 0 until it is worked out
# Places in the buffer: BEST <= CURSOR <= HELD_END <= BUFFER_END.
BEST = const(26)  # the sample to keep if the line ends here; HELD_END if the newest is the anchor
CURSOR = const(27)  # the next to scan
HELD_END = const(28)
BUFFER_END = const(29)
SAMPLE_WORDS = const(30)
BEST_STEPS = const(31)  # grid steps from the anchor to a fitted best
BUFFER = const(32)  # slots stay below this, where viper reaches them as quickly as locals

# A held sample. It ends with a value and flags for each carried point.
HELD_TICK = const(0)
HELD_VALUE = const(1)
HELD_CARRIED = const(2)

# An entry in the table of carried points.
CARRIED_POINT = const(0)  # where its value is in a row
CARRIED_CHANNEL = const(1)
CARRIED_WORDS = const(2)  # here, and in a held sample

# Modes.
STRICT = const(0)
FITTED = const(1)
CLASSIC = const(2)
STEP = const(3)

NO_SAMPLE = const(-1)  # NEWEST_FLAGS before the first


@inline
def sample_words(door: ptr32) -> int:
    return door[SAMPLE_WORDS] if WITH_CARRY else HELD_CARRIED


@inline
def carried_entry(door: ptr32, word: int) -> int:
    """The place of the table's entry for the point that is at this word of a held sample."""
    return door[BUFFER_END] + word - HELD_CARRIED


@inline
def samples_in(door: ptr32, words: int) -> int:
    return words // door[SAMPLE_WORDS] if WITH_CARRY else words >> 1
