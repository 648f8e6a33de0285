"""Holds all that users read against the truth. Neither it nor what it calls uses any of the product's code.

The views are held against the samples, every other way out against the views, and earlier readouts against the last.
"""

from collections import Counter, defaultdict

from tests.faults import exports, history, inputs, printed
from tests.faults.stored import StoredBoot
from tests.faults.truth import require


def check(truth):
    """Raises Broken, or returns figures: counts, and the worst of each measure."""
    *earlier, last = truth.readouts
    counts, worst = Counter(), defaultdict(float)
    counts["sensor values"] = inputs.check(truth)
    ids = {row["boot"]: row["id"] for row in last.views["boots"]}
    require(ids.keys() <= {boot.id for boot in truth.boots}, "the store has a boot that never was", ids)
    require([*ids] == [boot.id for boot in truth.boots if boot.id in ids], "the boots are out of order", ids)
    boots = [StoredBoot(truth, boot, ids.get(boot.id), last.views, counts, worst) for boot in truth.boots]
    for boot in boots:
        boot.check()
        counts["lines of text outputs"] += printed.check(truth, boot.boot)
    counts.update(f"gaps: {loss['reason']}" for loss in last.views["losses"])
    exports.check(last, boots, counts)
    for readout in earlier:
        history.check(truth, readout, last)
        counts["earlier readouts"] += 1
    return counts, worst
