"""The numbers that both ends of the link must agree on. docs/protocol.md gives the bytes."""

from swinggate.shim import const

VERSION = const(2)

# The first byte of a frame.
HELLO = const(1)
DATA = const(2)
OLDEST_DATA = const(3)  # no earlier frame will ever be sent
SNAPSHOT = const(4)  # of version 1
LABEL = const(5)
HEALTH = const(6)  # of version 1
TIME = const(7)
SPOOLED = const(8)  # a piece of a file
REPLY = const(9)  # to a request
LIVE = const(16)  # with any of these:
STARTS = const(1)  # a chain
HAS_PIECE = const(2)
CLOSES = const(4)  # the open frame
HAS_HEALTH = const(8)

# The head of a snapshot's point. Its lowest bits are how many points the channel has had since it was last told.
IN_FULL = const(3)
IS_FOLLOWED = const(4)  # by another of its channel
HAS_TICK = const(8)
HEAD_BITS = const(4)  # above them come the lowest of the value's change, and whether that has more
HEAD_VALUE_BITS = const(3)

# The numbers of a health report. The description gives the host their names.
RESET_CAUSE = const(0)
FREE_HEAP = const(1)
LONGEST_PASS_US = const(2)
QUEUE_SIZE = const(3)
QUEUE_USED = const(4)
DROPPED_FRAMES = const(5)
NEXT_SEQUENCE = const(6)
REJECTED_COMMANDS = const(7)
WIDENING_LEVEL = const(8)
SPOOL_SIZE = const(9)
SPOOL_USED = const(10)
SPOOL_AGE = const(11)
GAUGES = const(12)

FAILED = const(2)  # an adapter's state in a health report. 0 is stopped, and 1 running.

SEQUENCE_MASK = const((1 << 28) - 1)
USUAL_PACE_MS = const(10_000)  # between the host's requests for the time
MOST_RECORDS = const(16383)  # in a frame

# Commands from the host.
ACK = const(1)  # the next sequence number wanted
ASK_HELLO = const(2)
ASK_TIME = const(3)  # a token to repeat
ASK_HEALTH = const(4)
START = const(5)  # these three take an adapter's number
STOP_ADAPTER = const(6)
FLUSH = const(7)
CONFIRM = const(8)  # keep the release that is on trial
ACK_SPOOL = const(9)  # a file's number, and below it the offset wanted next
ASK_AGAIN = const(10)  # a frame has been missed
BEGIN = const(16)  # from here on, commands are requests of a deploy: see receiver.py
EVERY_ADAPTER = const(0xFFFF)
OFFSET_BITS = const(20)
FILE_MASK = const(1023)

# What comes next in a data frame: a point that turns, goes on or stays level, or something about the point after.
TURN = const(0)
ONWARD = const(1)
LEVEL = const(2)
SWITCH = const(3)
NEW_FLAGS = const(4)
BACK = const(5)
RESTATE = const(6)
EVENTS = const(7)

# Odds are the chance of a 0, in 1/4096. They start even.
ODDS_BITS = const(12)
CERTAIN = const(1 << ODDS_BITS)
ADAPT_SHIFT = const(4)

# A number's high part is coded as so many ones, up to ESCAPE, and its low bits go plain.
ESCAPE = const(9)

# The kinds of number. Each signal learns the size of its own, but the odds are the frame's, shared by all.
PERIODS = const(0)  # one for each kind of point
RISES = const(3)  # after one period, and after more
JITTERS = const(5)
SIGNAL_KINDS = const(6)
SWITCHES = const(6)
NUMBER_ODDS = const(4 * EVENTS)  # they follow the odds of an event: after each kind of point, and after anything else
FRAME_ODDS = const(NUMBER_ODDS + (SIGNAL_KINDS + 1) * (ESCAPE + 1))
