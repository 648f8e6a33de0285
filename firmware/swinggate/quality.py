"""Quality flags. 0 is good. Only BAD makes a value unusable; the others say why, or qualify a usable one."""

from swinggate.shim import const

BAD = const(1)
SUSPECT = const(2)
OVER_RANGE = const(4)
UNDER_RANGE = const(8)
SUSPECT_TIME = const(16)  # not after the sample before it, so a new run starts here
BAD_TIME = const(32)
FLATLINE = const(64)
CALCULATION_ERROR = const(128)
SILENT = const(256)
MISSED = const(512)
STOPPED = const(1024)
ALARM_HIGH = const(2048)
ALARM_LOW = const(4096)
USER = const(8192)
ABSENT = const(16384)  # this reading has no such point: no sample, and no gap

# A row with one of these marks where readings are lacking. It is not itself a reading.
NO_READING = const(SILENT | MISSED | STOPPED)
