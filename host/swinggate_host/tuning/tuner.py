"""Tries a ladder of deviations on each signal, and chooses by its noise or by a budget."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING, Any

from swinggate_common.errors import UserError
from swinggate_common.units import describe_duration, power_of_ten_within
from swinggate_host.simulation.profile import ColumnProfile
from swinggate_host.tuning.new_file import Deviations, NewFile
from swinggate_host.tuning.survey import noise_of, seconds_covered
from swinggate_host.tuning.trial import TuningRun, run_trial
from swinggate_sim.jit import WORTH_COMPILING
from swinggate_sim.recordings import Column

if TYPE_CHECKING:
    from swinggate_host.tuning.deployed import DeployedFile

NOISE_FACTOR = 3
LEAST_SHARE, MOST_SHARE = Fraction(1, 5), Fraction(10)  # percent of the span
FINEST_SHARE = Fraction(1, 10)
RUNGS = 7
BUDGET_PRECISION = 1.04
RULE = f"{NOISE_FACTOR} times the noise, kept between {float(LEAST_SHARE)}% and {MOST_SHARE}% of the signal's span"
BUDGET_RULE = f"the finest that fit the budget, in the proportions of the usual rule ({RULE})"


@dataclass(frozen=True)
class Budget:
    """For all the signals together."""

    bytes_per_day: int | None = None
    outage: Fraction | None = None  # seconds

    def __bool__(self) -> bool:
        return bool(self.bytes_per_day or self.outage)

    def allows(self, trial: TuningRun) -> bool:
        too_dear = self.bytes_per_day and trial.bytes_per_day > self.bytes_per_day
        return not too_dear and trial.outage_hours * 3600 >= (self.outage or 0)


class Tuner:
    def __init__(self, file: "NewFile | DeployedFile") -> None:
        self.file = file
        self.seen: dict[Column, ColumnProfile] = {}
        self.noise: dict[Column, float] = {}
        self.warnings: list[str] = []
        covered = []
        path = next(iter(file.recordings.values())).path
        for source, profile in file.surveys():
            if profile.newest_first:
                raise UserError(f"{path} has its newest rows first, so it has no rates. Sort it by time.")
            self.warnings += profile.warnings
            covered.append(seconds_covered(source, list(profile.columns), profile.period))
            for column, seen in profile.columns.items():
                if seen.count:
                    self.seen[column], self.noise[column] = seen, noise_of(source, seen)
                else:
                    self.warnings.append(f"{column.name!r} has no good value, and is left out.")
        if not self.seen:
            raise UserError(f"{path} has no good value in the columns to tune. Name another with --value.")
        self.seconds, self.silence = max(covered)
        if not self.seconds:
            raise UserError(f"{path} covers no time, so it has no rates. Give a longer one, or check --time.")
        self._compile = (2 + RUNGS * len(self.seen)) * file.samples_a_trial > WORTH_COMPILING
        self._trials: dict[tuple[tuple[Column, Fraction], ...], TuningRun] = {}

    def trial(self, deviations: Deviations) -> TuningRun:
        key = tuple(deviations.items())
        if key not in self._trials:
            gateway = self.file.gateway(deviations)
            self._trials[key] = run_trial(gateway, self.file.recordings, self.seconds, self._compile)
            self._compile = False  # the kernels stay compiled, and looking for more costs as much as a short trial
        return self._trials[key]

    def choose(self, budget: Budget) -> Deviations:
        usual = {column: _by_noise(seen, self.noise[column]) for column, seen in self.seen.items()}
        usual = {column: max(deviation, self._finest(column)) for column, deviation in usual.items()}
        return self._solve(usual, budget) if budget else usual

    def _finest(self, column: Column) -> Fraction:
        return self.file.finest.get(column, Fraction(0))

    def _solve(self, usual: Deviations, budget: Budget) -> Deviations:
        """Scales all the deviations together, and halves the range of scales until it is narrow."""
        limits = {
            column: [max(end, self._finest(column)) for end in _limits(seen)] for column, seen in self.seen.items()
        }

        @cache
        def scaled(scale: float) -> Deviations:
            wanted = {column: _two_digits(usual[column] * Fraction(scale)) for column in usual}
            return {column: max(least, min(most, wanted[column])) for column, (least, most) in limits.items()}

        fine = min(float(least / usual[column]) for column, (least, _) in limits.items())
        coarse = max(float(most / usual[column]) for column, (_, most) in limits.items())
        if not budget.allows(cheapest := self.trial(scaled(coarse))):
            raise UserError(
                f"no deviation meets this budget: the widest still sends {cheapest.bytes_per_day:,} bytes a day, and"
                f" covers an outage of {describe_duration(3600 * cheapest.outage_hours)}. Ease the budget, enlarge"
                " the spool, tune fewer signals with --value, or give a longer recording."
            )
        finest = fine
        while coarse / fine > BUDGET_PRECISION:
            middle = (fine * coarse) ** 0.5
            fine, coarse = (fine, middle) if budget.allows(self.trial(scaled(middle))) else (middle, coarse)
        return scaled(fine if fine == finest and budget.allows(self.trial(scaled(fine))) else coarse)

    def findings(self, chosen: Deviations, budget: Budget, on_progress: Callable[[float], None]) -> dict[str, Any]:
        together = self.trial(chosen)
        others = {} if self.file.tries_signals_alone else chosen
        signals = {}
        for done, (column, seen) in enumerate(self.seen.items()):
            present = self.file.present.get(column.name)
            ladder = (rung for rung in _ladder(seen) if rung >= self._finest(column))
            rungs = sorted({*ladder, chosen[column], present or chosen[column]})
            options = []
            for deviation in rungs:
                trial = self.trial({**others, column: deviation})
                measured = {key: trial.signals[column.name][key] for key in ("kept", "max_error")}
                options.append({"deviation": float(deviation), **measured, **trial.cost()})
                on_progress((done + len(options) / len(rungs)) / len(self.seen))
            signals[column.name] = {
                "unit": column.unit,
                "noise": self.noise[column],
                "span": float(f"{seen.span:.6g}"),
                "deviation": float(chosen[column]),
                **({"present_deviation": float(present)} if present else {}),
                **together.signals[column.name],
                "options": options,
            }
        return {
            "signals": signals,
            **together.cost(),
            "rule": BUDGET_RULE if budget else RULE,
            "door": self.file.door,
            "board": self.file.board,
            "queue": together.queue,
            **together.spool,
            "seconds_seen": self.seconds,
            "seconds_silent": self.silence,
        }


def _by_noise(seen: ColumnProfile, noise: float) -> Fraction:
    wanted = NOISE_FACTOR * Fraction(str(noise))
    return _two_digits(max(seen.share_of_span(LEAST_SHARE), min(seen.share_of_span(MOST_SHARE), wanted)))


def _ladder(seen: ColumnProfile) -> list[Fraction]:
    """Steps of 1, 2 and 5, up from FINEST_SHARE."""
    finest = seen.share_of_span(FINEST_SHARE)
    steps = (power_of_ten_within(finest) * 10**decade * digit for decade in range(4) for digit in (1, 2, 5))
    return [step for step in steps if step >= finest][:RUNGS]


def _limits(seen: ColumnProfile) -> tuple[Fraction, Fraction]:
    """A budget's range: from a tenth of the finest rung, to so wide that only the ends of the signal are kept."""
    return _ladder(seen)[0] / 10, _two_digits(
        Fraction(min(2 * max(seen.most - seen.least, seen.span), 1e4 * seen.span))
    )


def _two_digits(number: Fraction) -> Fraction:
    digit = power_of_ten_within(number) / 10
    return round(number / digit) * digit
