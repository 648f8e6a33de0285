"""The long fault run: `python -m tests.faults.soak`. With `--seed N` it replays one run, and keeps its store."""

import argparse
import os
import sys
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from swinggate_sim.faults.schedule import schedule_of
from tests.faults.checker import check
from tests.faults.deploys import DeployRun, deployed_tank
from tests.faults.harness import Run
from tests.faults.rigs import Generated, Setup, Tank
from tests.faults.wifi import WifiDeployRun, WifiRun, wifi_tank

RIGS = {"generated": Generated, "tank": lambda seed: Tank(Setup.of(seed))}
RUNS = {"generated": 2000, "tank": 500, "deployed": 300, "wifi": 300, "deployed-wifi": 100}
SPECIAL = {
    "deployed": (DeployRun, deployed_tank),
    "wifi": (WifiRun, wifi_tank),
    "deployed-wifi": (WifiDeployRun, wifi_tank),
}
DAYS = 100
BATCH = 20
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def run_of(rig, seed, folder):
    make_run, make_rig = SPECIAL.get(rig) or (Run, RIGS[rig])
    return make_run(schedule_of(seed), make_rig(seed), Path(folder, f"{seed}.sqlite"))


def play(rig, seed, folder):
    """Raises if a promise breaks, and otherwise returns the checker's figures."""
    run = run_of(rig, seed, folder)
    counts, worst = check(run.play())
    counts.update(f"faults: {fault.kind}" for fault in run.schedule.faults)
    counts.update(getattr(run, "setbacks", ()))
    return counts, worst


def play_batch(rig, seeds):
    """Each seed's figures, or its traceback."""
    results = {}
    with TemporaryDirectory(dir=IN_MEMORY) as folder:
        for seed in seeds:
            try:
                results[seed] = play(rig, seed, folder)
            except Exception:
                results[seed] = traceback.format_exc(limit=-1)
    return results


def soak(rig, seeds, jobs):
    """Returns how many failed."""
    began, failed = time.monotonic(), 0
    counts, worst = Counter(), defaultdict(float)
    os.environ["POLARS_MAX_THREADS"] = "1"  # in each job
    batches = [seeds[at : at + BATCH] for at in range(0, len(seeds), BATCH)]
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for results in pool.map(partial(play_batch, rig), batches):
            for seed, result in results.items():
                counts["runs"] += 1
                if isinstance(result, str):
                    failed += 1
                    print(f"FAILED: python -m tests.faults.soak --rig {rig} --seed {seed}\n{result}", flush=True)
                else:
                    counts.update(result[0])
                    worst.update({name: max(worst[name], figure) for name, figure in result[1].items()})
            if counts["runs"] % 200 == 0:
                print(f"{counts['runs']:,} runs, {failed} failed", file=sys.stderr)
    for name, count in sorted(counts.items()):
        print(f"{count:>12,}  {name}")
    for name, figure in sorted(worst.items()):
        print(f"{figure:>12.4f}  worst {name}")
    print(f"{failed} of {len(seeds):,} {rig} gateways broke a promise, in {time.monotonic() - began:.0f} s", flush=True)
    return failed


def replay(rig, seed):
    run = run_of(rig, seed, folder := mkdtemp(prefix="swinggate-fault-"))
    print(run.rig.text, f"drift {run.schedule.drift_ppm:.0f} ppm", *run.schedule.faults, sep="\n")
    print(f"The store is {Path(folder, f'{seed}.sqlite')}", flush=True)
    print("Every promise held:", *map(dict, play(rig, seed, folder)), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", choices=RUNS, help="only these gateways")
    parser.add_argument("--seed", type=int, help="replay this run alone")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--runs", type=int, help="of each rig")
    parser.add_argument("--days", type=int, default=DAYS, help="to run on 32-bit MicroPython, or 0")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    flags = parser.parse_args()
    if flags.seed is not None:
        return replay(flags.rig or "generated", flags.seed)
    if flags.days:
        from tests.faults import endurance

        print(endurance.endure(flags.days), flush=True)
    rigs = [flags.rig] if flags.rig else RUNS
    failed = [soak(rig, range(flags.first, flags.first + (flags.runs or RUNS[rig])), flags.jobs) for rig in rigs]
    return int(any(failed))


if __name__ == "__main__":
    sys.exit(main())
