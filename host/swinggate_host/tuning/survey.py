"""What a recording says before any replay: each signal's noise, and how much time it covers."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from swinggate_host.simulation.profile import ColumnProfile, Readable
from swinggate_sim.recordings import GOOD, Column

QUANTILE, SIGMAS = 0.75, 1.1503  # this share of normal noise lies within so many standard deviations
MOST_RESIDUALS = 1 << 16
LONG_SILENCE = 100  # periods


def noise_of(recording: Readable, seen: ColumnProfile) -> float:
    """A standard deviation, from how far each sample lies from the line through its two neighbours.

    A quantile ignores steps and spikes. The result is never less than the noise of rounding to the sensor's step.
    """
    stride = seen.count // MOST_RESIDUALS + 1
    residuals = [np.empty(0)]
    repeats, least_change = 0, np.inf
    for batch in recording.batches([seen.column]):
        good = batch.cells[0].state == GOOD
        times, values = batch.times[good], batch.cells[0].values[good]
        changes = np.abs(np.diff(values))
        repeats += int(np.count_nonzero(changes == 0))
        least_change = changes.min(where=changes > 0, initial=least_change)
        middle = np.arange(1, len(times) - 1, stride)
        middle = middle[(times[middle - 1] < times[middle]) & (times[middle] < times[middle + 1])]
        along = (times[middle] - times[middle - 1]) / (times[middle + 1] - times[middle - 1])
        line = values[middle - 1] * (1 - along) + values[middle + 1] * along
        residuals.append(np.abs(values[middle] - line) / np.sqrt(1 + along**2 + (1 - along) ** 2))
    found = np.concatenate(residuals)
    measured = float(np.quantile(found, QUANTILE)) / SIGMAS if len(found) else 0.0
    # A sensor's step can be far coarser than the digits written. It shows where values often repeat.
    is_coarse = repeats > seen.count / 4 and least_change <= seen.span / 10
    step = least_change if is_coarse else float(seen.own_step or 0)
    rounding = step / 12**0.5 if seen.most > seen.least else 0.0
    return float(f"{max(measured, rounding):.3g}")


def seconds_covered(recording: Readable, columns: Sequence[Column], period: Fraction) -> tuple[float, float]:
    """The time that rates are taken over, and the silence left out of it.

    A logger that was off for much of the file would make every rate look low. A tag logged on change is just quiet.
    """
    total, longest, last = 0.0, np.empty(0), None
    for batch in recording.batches([]):
        steps = np.diff(batch.times, prepend=batch.times[0] if last is None else last) / 1e9
        last = batch.times[-1]
        total += float(steps[steps > 0].sum())
        longest = np.sort(np.concatenate([longest, steps[steps > float(LONG_SILENCE * period)]]))[-10:]
    silence = 0.0 if any(column.on_change for column in columns) else float(longest[longest > total / 10].sum())
    return round(total - silence, 6), round(silence, 6)
