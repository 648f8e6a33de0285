"""Branches that only some plans take. A board's build sets to 0 each that its plan has no use for.

MicroPython then compiles no code under `if WITH_X and ...`, and code is most of a gateway's heap.
"""

from swinggate.shim import const

WITH_FITTED = const(1)
WITH_CLASSIC = const(1)
WITH_STEP = const(1)  # some door has a point that steps
WITH_MIN_INTERVAL = const(1)
WITH_CARRY = const(1)
WITH_TIME_WEIGHT = const(1)
WITH_REPORTS = const(1)
WITH_NUMBER_CATEGORIES = const(1)  # some inventory has categories that are not text
WITH_JOINS = const(1)  # some adapter reads several assets
WITH_WIDENING = const(1)
WITH_SPOOL = const(1)
WITH_GATHERING = const(1)  # some link with a spool or a long latency has several channels
WITH_METERING = const(1)  # some link has a long latency
WITH_BOOLEANS = const(1)
WITH_UNSIGNED = const(1)
WITH_DECADES = const(1)  # some signal auto-ranges
WITH_STALLS = const(1)  # flash is written while the inputs run
WITH_UNITS = const(1)  # a sensor may write one after a number
WITH_PREFIXES = const(1)
WITH_REQUESTS = const(1)
WITH_64_BITS = const(1)
WITH_SCALES = const(1)  # some ADC pin is stored other than as its counts
WITH_CURVES = const(1)  # some calibration has more than two points
