"""Boots the emulated Pico from the flash as each operation of a deploy leaves it: `python -m tests.deploy.sweep`."""

import sys
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from emulators.runtimes import Pico
from tests.deploy.cuts import SCENARIOS, boot, record


def main():
    pico, deployed, failed = Pico(), None, False
    for scenario in SCENARIOS:
        with TemporaryDirectory() as name:
            recorded = record(pico, scenario, Path(name), deployed)
            outcomes = []
            for image, same in groupby(recorded.images()):  # erasing a blank sector changes nothing
                outcomes += [boot(pico, image, Path(name))] * len(list(same))
        deployed = deployed or image
        runs = [(outcome, len(list(same))) for outcome, same in groupby(outcomes)]
        kept = recorded.old if scenario.endswith("release") else "prompt"
        stages = [recorded.old, recorded.new, kept, recorded.new]  # before its trial, at it, during it, and after
        is_right = [outcome for outcome, _ in runs] == ([kept] if scenario == "failing release" else stages)
        failed |= not is_right
        summary = ", then ".join(f"{count} boot {outcome}" for outcome, count in runs)
        print(f"{scenario}: {summary}: {'right' if is_right else 'WRONG'}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
