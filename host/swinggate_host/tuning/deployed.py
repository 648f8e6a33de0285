"""Tunes the doors of a user's own gateway file. Every trial replays that file, with only its deviations changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from swinggate_common.errors import UserError
from swinggate_common.toml_text import toml_key
from swinggate_common.units import format_number
from swinggate_host.gateway_file import GatewayFile, load_gateway, read_gateway
from swinggate_host.model.builder import Target
from swinggate_host.model.parts import Signal
from swinggate_host.plan.planner import Plan, make_plan
from swinggate_host.simulation.profile import Readable, RecordingProfile, profile_recording
from swinggate_host.simulation.run import Simulation, simulate
from swinggate_host.tuning.new_file import Deviations
from swinggate_host.tuning.trial import tuned_link
from swinggate_sim.recordings import BAD, GOOD, Batch, Cells, Column, Recording
from swinggate_sim.recordings.roles import resolve

DIGITS = 12  # that a value keeps after scaling


@dataclass
class DoorInput:
    """The samples that reach a door, after any filters and actions. It reads as a recording of one column."""

    path: Path
    simulation: Simulation
    signal: Signal

    def batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        signal, tick_ns = self.signal, int(self.simulation.plan.builder.tick * 10**9)
        for chunk in self.simulation.samples.chunks(signal.name):
            if len(chunk.ticks):
                values = np.where(chunk.bad, 0, (chunk.steps + signal.bias) * float(signal.resolution))
                values = values.round(DIGITS - int(np.ceil(np.log10(np.abs(values).max() or 1))))
                cells = Cells(values, np.where(chunk.bad, BAD, GOOD).astype(np.uint8))
                yield Batch(self.simulation.origin_ns + chunk.ticks * tick_ns, None, [cells] * len(columns), 1)


class DeployedFile:
    tries_signals_alone = False  # a signal's table is for the whole gateway, with the other deviations as chosen

    def __init__(self, path: Path, recordings: dict[str | None, Recording], wanted: list[str]) -> None:
        self.path, self.recordings = path, recordings
        gateway = load_gateway(path)
        try:
            self._text = path.read_bytes().decode()
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8, so its deviations cannot be rewritten. Save it as UTF-8.") from None
        simulation = simulate(gateway, recordings)
        builder = simulation.plan.builder
        self.board = gateway.header.board
        self.samples_a_trial = sum(simulation.samples.counts.values())

        doors = [channel for channel in builder.channels if channel.maker and channel.maker.type == "door"]
        doors = [each for each in doors if each.signals[0].kind == "number" and each.description.door != "carried"]
        keys = [entry.key for entry in gateway.entries if entry.role == "action"]
        self._places = {each.signals[0].name: keys.index(each.maker.key) for each in doors if each.maker}
        self._signals = {each.signals[0].name: each.signals[0] for each in doors}
        self.present = {each.signals[0].name: Fraction(each.description.deviation or 0) for each in doors}
        sent = [each for each in doors if each in tuned_link(builder).channels]
        sent = [each for each in sent if simulation.samples.counts[each.signals[0].name]]
        if not sent:
            raise UserError(f"{path} sends no number of this recording through a door, so nothing can be tuned.")
        names = [each.signals[0].name for each in sent]
        chosen = [sent[resolve(path, name, names, range(1, len(names) + 1))] for name in wanted] or sent
        self.door = " and ".join(dict.fromkeys(each.description.door or "" for each in chosen))
        self.sources = {
            Column(signal.name, at, "number", signal.unit, on_change=signal.step): DoorInput(path, simulation, signal)
            for at, signal in enumerate(dict.fromkeys(each.signals[0] for each in chosen), 1)
        }
        self.finest = self._fixed_steps()

    def _fixed_steps(self) -> dict[Column, Fraction]:
        """A resolution that does not follow the deviation is the least that the deviation can be."""
        wider = {column: 1000 * self.present[column.name] for column in self.sources}
        after = _resolutions(make_plan(self.gateway(wider), Target(replay=True)))
        signals = {column: self._signals[column.name] for column in self.sources}
        fixed = {column: signal for column, signal in signals.items() if after[signal.name] == signal.resolution}
        return {column: signal.resolution for column, signal in fixed.items() if signal.rounded}

    def surveys(self) -> list[tuple[Readable, RecordingProfile]]:
        return [(source, profile_recording(source, [column])) for column, source in self.sources.items()]

    def gateway(self, deviations: Deviations) -> GatewayFile:
        return read_gateway(self.text(deviations).removeprefix("\ufeff"), self.path)

    def text(self, deviations: Deviations) -> str:
        content = self._text.removeprefix("\ufeff")
        document = tomlkit.parse(content.replace("\r\n", "\n"))
        actions: Any = document["action"]
        tables = [(table, child) for table in actions for child in table.get("each") or [table]]
        wanted = self.present | {column.name: deviation for column, deviation in deviations.items()}
        for place in dict.fromkeys(self._places.values()):
            own = {name: wanted[name] for name, at in self._places.items() if at == place}
            if any(deviation != self.present[name] for name, deviation in own.items()):
                self._set(tables[place][1], own)
        text = document.as_string().replace("\n", "\r\n" if "\r\n" in content else "\n")
        return self._text.removesuffix(content) + text

    def _set(self, door: Any, own: dict[str, Fraction]) -> None:
        """Signals that shared a number, or a point's name, get an entry each once they differ."""
        table = door.get("deviation")
        if not isinstance(table, dict):
            if len(set(own.values())) == 1:
                door["deviation"] = _number(next(iter(own.values())))
            else:
                entries = (f"{toml_key(self._short(name, own))} = {format_number(own[name])}" for name in own)
                door["deviation"] = tomlkit.value(f"{{ {', '.join(entries)} }}")
            return
        for name, deviation in own.items():
            if deviation != self.present[name]:
                table[name if name in table else self._short(name, own)] = _number(deviation)

    def _short(self, name: str, own: dict[str, Fraction]) -> str:
        """Its point's name, unless another of the door's signals has that too."""
        point = self._signals[name].point
        return point if sum(self._signals[other].point == point for other in own) == 1 else name


def _resolutions(plan: Plan) -> dict[str, Fraction]:
    return {signal.name: signal.resolution for asset in plan.builder.assets for signal in asset.signals}


def _number(value: Fraction) -> Any:
    return tomlkit.value(format_number(value))
