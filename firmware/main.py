"""Starts the Swinggate release that `swinggate deploy` made active."""

import sys

with open("/swinggate_releases/active") as active:
    sys.path.insert(0, "/swinggate_releases/" + active.read().strip())

from swinggate.boot import run

run()
