"""Points that are in no hurry wait here in order of channel. A frame codes such runs a fifth more densely."""

from swinggate.core.points import CHANNEL, FLAGS, RECORD, RECORDS, REPORT, USED
from swinggate.shim import micropython, ptr32


@micropython.viper
def gather(held: ptr32, size: int, records: ptr32) -> int:
    """Puts each record after those of its channel. If they do not all fit, or one is a report, it returns 0."""
    stop = records[USED]
    if held[USED] + stop - RECORDS > size:
        return 0
    at = RECORDS
    while at < stop:
        if records[at + FLAGS] & REPORT:
            return 0
        at += RECORD
    at = RECORDS
    while at < stop:
        to = held[USED]
        held[USED] = to + RECORD
        while to > RECORDS and held[to - RECORD + CHANNEL] > records[at + CHANNEL]:
            end = to - RECORD
            while to > end:
                to -= 1
                held[to + RECORD] = held[to]
        end = at + RECORD
        while at < end:
            held[to] = records[at]
            to += 1
            at += 1
    return 1
