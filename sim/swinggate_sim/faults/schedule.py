"""What goes wrong, and when."""

from dataclasses import dataclass
from enum import StrEnum
from random import Random

from swinggate_sim.board import TICKS_PERIOD

DAY = 86400


class Kind(StrEnum):
    FLIPPED_UP = "bytes flipped, to the host"
    LOST_UP = "bytes lost, to the host"
    REPEATED_UP = "bytes repeated, to the host"
    INSERTED_UP = "bytes inserted, to the host"
    FLIPPED_DOWN = "bytes flipped, to the board"
    LOST_DOWN = "bytes lost, to the board"
    REPEATED_DOWN = "bytes repeated, to the board"
    INSERTED_DOWN = "bytes inserted, to the board"
    CABLE_PULLED = "cable pulled"
    CABLE_PULLED_FOR_DAYS = "cable pulled for days"
    HOST_STOPS_READING = "host stops reading"
    POWER_CUT = "power cut"
    POWER_CUT_IN_A_WRITE = "power cut in a flash write"
    POWER_CUT_WHILE_DRAINING = "power cut while the spool drains"
    RESTARTED = "restarted in good order"
    SPOOL_DAMAGED = "spool damaged"
    WATCHDOG_RESET = "watchdog reset"
    KILLED_BEFORE_COMMIT = "collector killed before a commit"
    KILLED_AFTER_COMMIT = "collector killed after a commit"
    DISK_FULL = "disk full"
    DATABASE_LOCKED = "database locked"
    HOST_CLOCK_STEPPED = "host's clock stepped"
    SENSOR_DIES = "sensor dies"
    SENSOR_BABBLES = "sensor babbles"
    LABEL_FLOOD = "sensor floods labels"
    ADAPTER_RAISES = "adapter raises"
    REDEPLOYED = "redeployed with other signals"
    STORE_CHANGED = "collector moved to another store"


# These come on top of the others, with these odds, since most of what can alter history needs one of them.
BESIDES = {Kind.REDEPLOYED: 0.35, Kind.STORE_CHANGED: 0.15, Kind.CABLE_PULLED: 0.25}
# These need data in the spool, so they come within an outage of their own, which has these odds.
OF_THE_SPOOL = (Kind.POWER_CUT_IN_A_WRITE, Kind.POWER_CUT_WHILE_DRAINING, Kind.RESTARTED, Kind.SPOOL_DAMAGED)
LONG_OUTAGE = 0.3
IN_TURN = [kind for kind in Kind if kind not in (Kind.REDEPLOYED, Kind.STORE_CHANGED, *OF_THE_SPOOL)]


@dataclass(frozen=True)
class Fault:
    """Its times leave out what a schedule skips: the days of an outage, and a board's time without power."""

    kind: StrEnum  # a Kind, or one of `radio.py`
    start: float
    seconds: float
    amount: float  # see `_fault`

    @property
    def end(self) -> float:
        return self.start + self.seconds


@dataclass(frozen=True)
class Schedule:
    seed: int
    faults: tuple[Fault, ...]  # by start
    drift_ppm: float
    first_ticks_us: int

    @property
    def seconds(self) -> float:
        return max((fault.end for fault in self.faults), default=20.0)


def schedule_of(seed: int) -> Schedule:
    """Up to four faults in turn, and some besides. Each follows close on the last, to overlap or spoil its recovery."""
    random = Random(f"schedule {seed}")
    faults, start = [], random.uniform(0, 5)
    for _ in range(random.choice((0, 1, 1, *[2, 3, 4] * 6))):
        faults.append(fault := _fault(random.choice(IN_TURN), start, random))
        start += random.choice((random.uniform(0, fault.seconds), fault.seconds + random.expovariate(1)))
    wraps_at_us = random.randrange(1, round((start + 1) * 1e6))
    drift_ppm = random.choice((-200, 200, random.uniform(-200, 200)))
    for kind, odds in BESIDES.items():
        if faults and random.random() < odds:
            faults.append(_fault(kind, random.uniform(2, start + 8), random))
    if faults and random.random() < LONG_OUTAGE:
        faults.append(outage := Fault(Kind.CABLE_PULLED, random.uniform(0, start + 8), random.uniform(15, 45), 0))
        kinds = random.choices(
            (Kind.POWER_CUT, Kind.POWER_CUT_IN_A_WRITE, Kind.REDEPLOYED, *OF_THE_SPOOL), k=random.randint(1, 5)
        )
        for kind in kinds:
            at = outage.end if kind == Kind.POWER_CUT_WHILE_DRAINING else random.uniform(outage.start, outage.end)
            faults.append(_fault(kind, at, random))
    return Schedule(seed, tuple(sorted(faults, key=lambda fault: fault.start)), drift_ppm, TICKS_PERIOD - wraps_at_us)


def _fault(kind: Kind, start: float, random: Random) -> Fault:
    seconds, amount = random.uniform(0.2, 6), random.random()  # the share of transfers spoiled, or a choice
    match kind:
        case Kind.CABLE_PULLED | Kind.HOST_STOPS_READING | Kind.DISK_FULL | Kind.DATABASE_LOCKED:
            seconds = random.choice((seconds, random.uniform(6, 25)))
        case Kind.CABLE_PULLED_FOR_DAYS:  # seconds skipped. Past 6.2 days, the board's milliseconds wrap.
            amount = DAY * (random.uniform(6.3, 7) if amount < 0.05 else random.uniform(0.02, 1.1))
        case Kind.POWER_CUT:  # seconds off
            seconds, amount = 0, random.choice((0.01, 2, 600))
        case Kind.POWER_CUT_IN_A_WRITE | Kind.POWER_CUT_WHILE_DRAINING:  # for as long as it waits for its moment
            seconds = 10
        case Kind.REDEPLOYED | Kind.RESTARTED | Kind.SPOOL_DAMAGED:
            seconds = 0
        case Kind.STORE_CHANGED:  # with an amount under a half, for good
            seconds = random.uniform(1, 12)
        case Kind.WATCHDOG_RESET:  # seconds stalled
            seconds, amount = 0, 8.1
        case Kind.HOST_CLOCK_STEPPED:  # seconds forward
            seconds, amount = 0, random.choice((-1, 1)) * random.choice((0.3, 2, 3600, 365 * DAY))
        case Kind.SENSOR_BABBLES:
            seconds /= 10
        case Kind.ADAPTER_RAISES:
            seconds = 0
    return Fault(kind, start, seconds, amount)
