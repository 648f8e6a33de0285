"""Stores for the tests of export and forward."""

from rigs.replays import batch_of, run
from swinggate_host.store import store_capture

TANK = """
name = "{name}"

[[input]]
name = "tank"
type = "external"
points.level = {{ resolution = 0.01, exact = true }}
{more}
"""
DOOR = '[[action]]\ntype = "door"\ndeviation = 0.1\n'
INVENTORY = '[[action]]\ntype = "inventory"\nasset = "tank"\ndata_set = "state"\nflush_size = 100\n'


def tank_capture(times, levels, states=None, name="north", more=""):
    """Times are in ms."""
    batch = batch_of(times, levels, *([states] if states else []))
    more = ('points.state.kind = "text"\n' if states else "") + more
    return b"".join(run(TANK.format(name=name, more=more), block_rows=1024, tank=batch).simulation.contents)


def store_of(folder, *captures):
    store_capture(b"".join(captures), folder / "store.sqlite")
    return folder / "store.sqlite"
