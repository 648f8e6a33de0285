"""The numbers that both ends of the link must agree on. docs/protocol.md gives the bytes."""

from swinggate.shim import const

VERSION = const(1)

# The first byte of a frame.
HELLO = const(1)
DATA = const(2)
OLDEST_DATA = const(3)  # no earlier frame will ever be sent
SNAPSHOT = const(4)
LABEL = const(5)
HEALTH = const(6)
TIME = const(7)

SEQUENCE_MASK = const((1 << 28) - 1)
MOST_RECORDS = const(16383)  # in a frame

# Commands from the host.
ACK = const(1)  # the next sequence number wanted
ASK_HELLO = const(2)
ASK_TIME = const(3)  # a token to repeat
ASK_HEALTH = const(4)
START = const(5)  # these three take an adapter's number
STOP_ADAPTER = const(6)
FLUSH = const(7)
EVERY_ADAPTER = const(0xFFFF)

# What comes next in a data frame: a point that turns, goes on or stays level, or something about the point after.
TURN = const(0)
ONWARD = const(1)
LEVEL = const(2)
SWITCH = const(3)
NEW_FLAGS = const(4)
BACK = const(5)
RESTATE = const(6)
EVENTS = const(7)

# Odds are the chance of a 0, in 1/4096, less a half, so that a new model is all zeros.
ODDS_BITS = const(12)
EVEN = const(1 << (ODDS_BITS - 1))
ADAPT_SHIFT = const(4)

# A number's model: odds for each step of its high part, then its mean, times four, and the bits of its low part.
ESCAPE = const(9)
MEAN = const(ESCAPE + 1)
LOW_BITS = const(ESCAPE + 2)
MODEL = const(ESCAPE + 3)

# The models that each signal has in a frame.
EVENT_MODELS = const(0)  # after each kind of point, and after anything else
PERIODS_MODELS = const(4 * EVENTS)  # for each kind of point
RISE_MODELS = const(PERIODS_MODELS + 3 * MODEL)  # after one period, and after more
JITTER_MODEL = const(RISE_MODELS + 2 * MODEL)
SIGNAL_MODELS = const(JITTER_MODEL + MODEL)
