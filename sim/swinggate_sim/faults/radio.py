"""What goes wrong with Wi-Fi, on top of a schedule's other faults."""

from collections.abc import Collection
from dataclasses import replace
from enum import StrEnum
from random import Random

from swinggate_sim.board.radio import CURES, Air, Radio
from swinggate_sim.faults.schedule import Fault, Kind, Schedule

HEAVY_LOSS = 0.3
LONGEST_JITTER = 2  # seconds


class RadioKind(StrEnum):
    LOSES = "radio loses 30%"
    DELAYS = "radio delays and reorders"
    REPEATS = "radio repeats"
    NEW_ADDRESS = "radio changes address"
    CARRIES_NOTHING = "radio is joined and carries nothing"
    WRONG_PASSWORD = "network has another password"


def with_radio_faults(schedule: Schedule) -> Schedule:
    """One to four more, unless it has none. One run in five loses datagrams from start to end."""
    random = Random(f"radio {schedule.seed}")
    spans = [
        (random.choice(list(RadioKind)), random.uniform(0, schedule.seconds), random.uniform(1, 30))
        for _ in range(random.randint(1, 4) if schedule.faults else 0)
    ]
    if spans and random.random() < 0.2:
        spans.append((RadioKind.LOSES, 0, schedule.seconds + 30))
    faults = [Fault(kind, start, seconds, random.random()) for kind, start, seconds in spans]
    return replace(schedule, faults=tuple(sorted([*schedule.faults, *faults], key=lambda fault: fault.start)))


def begin(radio: Radio, fault: Fault) -> None:
    """For those that strike once."""
    if fault.kind == RadioKind.NEW_ADDRESS:
        radio.change_address()
    elif fault.kind == RadioKind.CARRIES_NOTHING:
        radio.needs = CURES[int(fault.amount**2 * len(CURES))]


def suffer(radio: Radio, active: Collection[Fault]) -> None:
    """For those that last. A pulled cable is the access point's."""
    amounts: dict[str, float] = {fault.kind: fault.amount for fault in active}
    radio.air = Air(
        loss=HEAVY_LOSS * (RadioKind.LOSES in amounts),
        jitter=LONGEST_JITTER * amounts.get(RadioKind.DELAYS, 0),
        repeats=amounts.get(RadioKind.REPEATS, 0),
    )
    radio.is_in_range = not amounts.keys() & {Kind.CABLE_PULLED, Kind.CABLE_PULLED_FOR_DAYS}
    radio.password = b"another" if RadioKind.WRONG_PASSWORD in amounts else radio.secrets["PASSWORD"]
