"""The words of an Encoder's state: the slots below, a table of channels, and then each signal that the output takes.

A place is an index into the state.
"""

from swinggate.outputs.protocol import FRAME_ODDS, SIGNAL_KINDS
from swinggate.shim import const

# A model, of one kind of number.
MODEL_ODDS = const(0)  # their place
MEAN = const(1)  # four times the mean of recent numbers
LOW_BITS = const(2)  # how many go plain
MODEL_WORDS = const(3)

# A field: a number that waits to be coded.
FIELD_MODEL = const(0)  # its place, or PLAIN
FIELD_NUMBER = const(1)
FIELD_WORDS = const(2)
MOST_FIELDS = const(5)  # a count, and a point in full
PLAIN = const(0)

# The state starts with the frame. Viper reaches its first 32 words as quickly as locals.
LENGTH = const(0)  # bytes so far
RECORD_COUNT = const(1)
SIZE = const(2)  # the length at which it is full
RESTATING = const(3)  # whether signals open it with their anchors
STAMP = const(4)  # tells it from the frames before
SIGNALS = const(5)  # how many
# The range coder's interval.
LOW = const(6)
RANGE = const(7)
# The time of the last point that was given in full.
BASE_ERA = const(8)
BASE_TICK = const(9)
# The current signal. Its track, which is swapped in here, is its last point (laid out as an anchor) and its course.
CURRENT = const(10)  # its place, or 0 before the first
USUAL_CHANNEL = const(11)  # its channel, or NO_CHANNEL if its next point needs a closer look
TRACK = const(12)
LAST_ERA = const(TRACK)
LAST_TICK = const(13)
LAST_VALUE = const(14)
LAST_FLAGS = const(15)
FALLING = const(16)  # -1 if its value last fell, or else 0
PERIOD = const(17)
TRACK_WORDS = const(6)
# The next event: the place of its odds, and the places between which its fields wait.
EVENT_ODDS = const(18)
NEXT_FIELD = const(19)
FIELDS_END = const(20)
FIELDS = const(21)
# What the frame has learned.
SWITCH_MODEL = const(FIELDS + MOST_FIELDS * FIELD_WORDS)
ODDS = const(SWITCH_MODEL + MODEL_WORDS)
CHANNELS = const(ODDS + FRAME_ODDS)  # the place of each one's signal, or 0 if the output does not take it

NO_CHANNEL = const(-2)  # no record has it, not even an entry

# A signal.
NUMBER = const(0)  # among those that the output takes
COUNT = const(1)  # of its points
COUNT_BEFORE = const(2)  # in the finished frames
SEEN = const(3)  # the stamp of the last frame that had it
HAS_DOOR = const(4)
ANCHOR = const(5)  # era, tick, value and flags, as in a record
ANCHOR_FLAGS = const(ANCHOR + LAST_FLAGS - TRACK)  # -1 while it has none
ANCHOR_WORDS = const(4)
SAVED_TRACK = const(ANCHOR + ANCHOR_WORDS)  # while another signal is current
SAVED_PERIOD = const(SAVED_TRACK + PERIOD - TRACK)
MODELS = const(SAVED_TRACK + TRACK_WORDS)
SIGNAL_WORDS = const(MODELS + SIGNAL_KINDS * MODEL_WORDS)
