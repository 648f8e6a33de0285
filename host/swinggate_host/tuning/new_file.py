"""A new gateway file for a choice of deviations. Every trial replays this very text."""

from collections.abc import Mapping
from fractions import Fraction
from math import gcd

from swinggate_common.toml_text import toml_value
from swinggate_common.units import format_duration, format_number, power_of_ten_within
from swinggate_host.adapters.door import suitable_resolution
from swinggate_host.gateway_file import GatewayFile, read_gateway
from swinggate_host.model.parts import HIGHEST
from swinggate_host.simulation.profile import ColumnProfile, Readable, RecordingProfile
from swinggate_sim.recordings import Column, Recording

Deviations = Mapping[Column, Fraction]
USUAL_TICK = Fraction(1, 1000)
FEWEST_STEPS = 5  # in a deviation; the door gives up half of one for rounding


class NewFile:
    """For a recording that has no gateway file yet."""

    board = "pico"
    tries_signals_alone = True

    def __init__(
        self,
        recording: Recording,
        profile: RecordingProfile,
        door: str,
        step: bool,
        queue: int | None,
        spool: int | None,
    ) -> None:
        self.recordings: dict[str | None, Recording] = {None: recording}
        self.profile = profile
        self.samples_a_trial = max(seen.count for seen in profile.columns.values())
        self.door, self.step, self.queue = door, step, queue
        self.spool = spool  # 0 for none
        self.present: dict[str, Fraction] = {}
        self.finest: dict[Column, Fraction] = {}

    def surveys(self) -> list[tuple[Readable, RecordingProfile]]:
        return [(self.recordings[None], self.profile)]

    def gateway(self, deviations: Deviations) -> GatewayFile:
        return read_gateway(self.text(deviations))

    def text(self, deviations: Deviations) -> str:
        profile = self.profile
        tick = Fraction(gcd(int(profile.tick * 10**6), profile.first_us, 10**6), 10**6)
        # A recording's own tick would outlive it in the file, and be too coarse for a faster sensor.
        is_fine = tick < USUAL_TICK and profile.period < 10 * USUAL_TICK
        points = (f"{toml_value(column.name)} = {self._point(column, each)}" for column, each in deviations.items())
        limits = (f"{toml_value(column.name)} = {format_number(each)}" for column, each in deviations.items())
        lines = [
            "# From `swinggate tune`. To deploy it, give it a name, and put your sensor's input in place of this one.",
            'name = "tuned"',
            *([f'tick = "{format_duration(tick)}"'] if is_fine else []),
            "\n[[input]]",
            'type = "external"',
            'name = "recording"',
            f'period = "{format_duration(profile.period)}"',
            "bare_names = true",
            "\n[input.points]",
            *points,
            "\n[[action]]",
            'type = "door"',
            f'door = "{self.door}"',
            "\n[action.deviation]",
            *limits,
            "\n[[output]]",
            'type = "link"',
            *([f"queue = {self.queue}"] if self.queue else []),
            *([] if self.spool is None else [f"spool = {self.spool or 'false'}"]),
        ]
        return "\n".join(lines) + "\n"

    def _point(self, column: Column, deviation: Fraction) -> str:
        seen = self.profile.columns[column]
        resolution = self._resolution(seen, deviation)
        keys = [f"resolution = {format_number(resolution)}"]
        if max(seen.most, -seen.least) > HIGHEST * resolution:
            fits = seen.most - seen.least < 2 * HIGHEST * resolution
            centre = Fraction((seen.least + seen.most) / 2 if fits else seen.middle)
            keys.append(f"centre = {format_number(round(centre / resolution) * resolution)}")
        elif resolution == suitable_resolution(deviation, self.door):
            keys.clear()  # the default, which lets a total grow past what the recording shows
        if column.unit:
            keys.append(f"unit = {toml_value(column.unit)}")
        if self.step or column.on_change:
            keys.append('interpolation = "step"')
        return f"{{ {', '.join(keys)} }}" if keys else "{}"

    def _resolution(self, seen: ColumnProfile, deviation: Fraction) -> Fraction:
        """The data's own step costs the fewest bytes, so long as it leaves the door room and the range fits."""
        coarsest = deviation / FEWEST_STEPS
        own = seen.own_step or Fraction(0)
        resolution = max(suitable_resolution(deviation, self.door), own if own <= coarsest else 0)
        if own > coarsest or seen.most - seen.least > 2 * HIGHEST * resolution:
            return power_of_ten_within(coarsest)
        return Fraction(resolution)
