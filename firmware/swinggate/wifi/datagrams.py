"""The layout of datagrams, which both ends must agree on. Numbers go high byte first."""

from swinggate.shim import const

# The first byte. The next two are the datagram's whole length, since a board reads all that wait as one.
REQUEST = const(1)  # the name's id, the chip's id, the board's nonce, a tag
REPLY = const(2)  # the collector's nonce, a tag
FROM_BOARD = const(3)  # the connection's id, a count, what is carried, a tag
FROM_COLLECTOR = const(4)

PREFIX = const(3)
ID = const(8)
NONCE = const(16)
TAG = const(16)
KEY = const(16)
CONNECTION_ID = const(6)  # the start of the collector's nonce
COUNT_AT = const(PREFIX + CONNECTION_ID)
HEADER = const(COUNT_AT + 4)  # it is the cipher's nonce, and its associated data
REQUEST_SIZE = const(PREFIX + 2 * ID + NONCE + TAG)
REPLY_SIZE = const(PREFIX + NONCE + TAG)
MOST_CARRIED = const(1100)  # a usual frame fits, and no network splits the datagram

KEYS_INFO = b"swinggate wifi 1"
