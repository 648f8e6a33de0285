"""The places of a link's timers, which are in ms."""

from swinggate.shim import const

LATENCY = const(0)  # between frames that are not full
RESEND = const(1)
SNAPSHOT_INTERVAL = const(2)
HEALTH_INTERVAL = const(3)
HELLO_INTERVAL = const(4)
CLOSING_INTERVAL = const(5)  # between the acks of a sound link
PACE = const(6)  # between the host's requests for the time
TIMERS = const(7)

DOUBT_MS = const(15_000)  # for so long after any trouble, the host may lack something
