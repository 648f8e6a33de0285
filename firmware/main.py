"""Starts the active Swinggate release, or a new one on trial. The rename gives a trial one boot only."""

import os
import sys

import machine

try:
    os.rename("/swinggate_releases/trial", "/swinggate_releases/tried")
    on_trial = True
    machine.WDT(timeout=8000)  # even a release that cannot be imported ends in a reset
except OSError:
    on_trial = False

try:
    with open("/swinggate_releases/" + ("tried" if on_trial else "active")) as file:
        sys.path.insert(0, "/swinggate_releases/" + file.readline().strip())
except OSError:
    print("swinggate: no release has passed its trial. Run `swinggate deploy`.")
else:
    from swinggate.boot import run

    run(True) if on_trial else run()  # an earlier release may take no argument
