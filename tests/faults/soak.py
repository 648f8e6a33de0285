"""The long fault run: `python -m tests.faults.soak`. With `--seed N` it replays one schedule, and keeps its store."""

import argparse
import os
import sys
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from swinggate_sim.faults.schedule import schedule_of
from tests.faults.checker import check
from tests.faults.harness import Run
from tests.faults.truth import Setup

SCHEDULES = 10_000
DAYS = 100
BATCH = 50
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def play(seed, folder):
    """Raises if a promise breaks, and otherwise returns the checker's figures."""
    path = Path(folder, f"{seed}.sqlite")
    schedule = schedule_of(seed)
    counts, worst = check(path, Run(schedule, Setup.of(seed), path).play())
    counts.update(f"faults: {fault.kind}" for fault in schedule.faults)
    return counts, worst


def play_batch(seeds):
    """Each seed's figures, or its traceback."""
    results = {}
    with TemporaryDirectory(dir=IN_MEMORY) as folder:
        for seed in seeds:
            try:
                results[seed] = play(seed, folder)
            except Exception:
                results[seed] = traceback.format_exc(limit=-1)
    return results


def soak(seeds, jobs):
    """Returns how many failed."""
    began, failed = time.monotonic(), 0
    counts, worst = Counter(), defaultdict(float)
    with ProcessPoolExecutor(jobs) as pool:
        for results in pool.map(play_batch, [seeds[at : at + BATCH] for at in range(0, len(seeds), BATCH)]):
            for seed, result in results.items():
                counts["schedules"] += 1
                if isinstance(result, str):
                    failed += 1
                    print(f"FAILED: python -m tests.faults.soak --seed {seed}\n{result}", flush=True)
                else:
                    counts.update(result[0])
                    worst.update({name: max(worst[name], figure) for name, figure in result[1].items()})
            if counts["schedules"] % 500 == 0:
                print(f"{counts['schedules']:,} schedules, {failed} failed", file=sys.stderr)
    for name, count in sorted(counts.items()):
        print(f"{count:>12,}  {name}")
    for name, figure in sorted(worst.items()):
        print(f"{figure:>12.4f}  worst {name}")
    print(f"{failed} of {len(seeds):,} schedules broke a promise, in {time.monotonic() - began:.0f} s")
    return failed


def replay(seed):
    schedule, folder = schedule_of(seed), mkdtemp(prefix="swinggate-fault-")
    print(Setup.of(seed), f"drift {schedule.drift_ppm:.0f} ppm", *schedule.faults, sep="\n")
    print(f"The store is {Path(folder, f'{seed}.sqlite')}", flush=True)
    print("Every promise held:", *map(dict, play(seed, folder)), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, help="replay this schedule alone")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--schedules", type=int, default=SCHEDULES)
    parser.add_argument("--days", type=int, default=DAYS, help="to run on 32-bit MicroPython, or 0")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    flags = parser.parse_args()
    if flags.seed is not None:
        return replay(flags.seed)
    if flags.days:
        from tests.faults import endurance

        print(endurance.endure(flags.days), flush=True)
    return min(1, soak(range(flags.first, flags.first + flags.schedules), flags.jobs))


if __name__ == "__main__":
    sys.exit(main())
