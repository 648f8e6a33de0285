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

# What comes next in a data frame.
NEXT_POINT = const(0)
NEXT_SWITCH = const(1)
NEXT_FLAGS = const(2)
NEXT_BACK = const(3)
NEXT_RESTATE = const(4)

# A model is the odds for one kind of number: whether it has yet another bit, then its second-highest bit.
LENGTH_ODDS = const(8)
MODEL = const(LENGTH_ODDS + 4)
ODDS_BITS = const(14)  # of the chance of a 0; below them is the age
AGE_BITS = const(6)
OLDEST = const(47)
EVEN_ODDS = const(1 << (ODDS_BITS - 1 + AGE_BITS))

# The models of a frame, and of each signal in it.
EVENT_MODEL = const(0)
LATER_EVENT_MODEL = const(MODEL)
SWITCH_MODEL = const(2 * MODEL)
FRAME_MODELS = const(3 * MODEL)
PERIODS_MODEL = const(0)
JITTER_MODEL = const(MODEL)
TURN_MODEL = const(2 * MODEL)  # and one more
RISE_MODEL = const(4 * MODEL)  # and one more
SIGNAL_MODELS = const(6 * MODEL)
