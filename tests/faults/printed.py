"""Holds the lines of a board's text outputs against the samples of the signals that its link has too."""

import csv
import json
from collections import defaultdict

from tests.faults.truth import EPSILON, require


def check(truth, boot):
    """Returns how many lines it held."""
    true, held = defaultdict(list), 0
    for name, track in boot.tracks.items() if boot.printed else ():
        for sample in track.samples:
            for category, value in sample.value.items() if isinstance(sample.value, dict) else [(None, sample.value)]:
                true[name if category is None else f"{name}.{category}", sample.ticks].append((value, sample.step))
    for line in boot.printed:
        time, signal, value, _ = json.loads(line).values() if line[0] == "{" else next(csv.reader([line]))
        track = boot.tracks.get(signal) or boot.tracks.get(signal.partition(".")[0])
        if not track or value in (None, ""):
            continue
        samples = true[signal, round(float(time) * 1e6 / boot.tick_us)]
        leeway = boot.fitted.get(signal, 0) * truth.link.most_widening
        if track.kind == "report":  # it gives a line each to labels that share a name
            is_true = any(float(value) <= amount + EPSILON for amount, _ in samples)
        elif track.kind == "text":
            is_true = any(value == label for label, _ in samples)
        else:
            is_true = any(each is not None and abs(float(value) - each) <= leeway + step / 2 for each, step in samples)
        require(is_true, "a text output's line has the wrong name or value", line, samples)
        held += 1
    return held
