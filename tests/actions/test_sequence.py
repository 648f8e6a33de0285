import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from rigs.replays import NAN, batch_of, finish, run
from swinggate_common.errors import UserError
from swinggate_host.cli import main
from swinggate_host.gateway_file import load_gateway
from swinggate_host.release.compiler import compile_plan
from swinggate_host.simulation.run import simulate
from swinggate_sim.recordings import ReadOptions, open_recording
from tests.support.parity import assert_same_on_micropython

EXAMPLE = Path(__file__).parents[2] / "boards/examples/three_phase.toml"
SITES = ["b90", "fg", "fl"]
A = np.exp(2j * np.pi / 3)
WEIGHTS = {"positive": (1, A, A * A), "negative": (1, A * A, A), "zero": (1, 1, 1)}


def assert_sequences(values, name, magnitudes, radians, share=1e-4, step=0):
    """`values(signal)` are the results. Each, as a complex number, must be within a share of the positive sequence."""
    phasors = np.array(magnitudes) * np.exp(1j * np.array(radians))
    wanted = {sequence: np.dot(weights, phasors) / 3 for sequence, weights in WEIGHTS.items()}
    size = abs(wanted["positive"]) if share == 1e-4 else abs(phasors).max(0)
    for sequence, phasor in wanted.items():
        angles = np.array(values(f"{name}.{sequence}_angle"))
        found = np.array(values(f"{name}.{sequence}_magnitude")) * np.exp(1j * np.radians(angles))
        assert (abs(found - phasor) <= share * size + step).all(), sequence
        assert (abs(angles) <= 180).all()


def column_of(table):
    return lambda signal: table.filter(pl.col("signal") == signal)["value"].to_numpy()


def phases(table, letter, unit):
    magnitudes = [table[f"{letter}{phase}-Mag [{unit}]"].to_numpy() for phase in (1, 2, 3)]
    return magnitudes, np.radians([table[f"{letter}{phase}-Ang [Deg]"].to_numpy() for phase in (1, 2, 3)])


@pytest.mark.parametrize(
    ("file", "volts", "amps"),
    [("voltage_sag", 1, 1), ("voltage_sag", 1060, 1 / 250), *((f"site_{site}", 1, 1) for site in SITES)],
)
def test_the_example_matches_numpy(recordings, tmp_path, file, volts, amps):
    path = recordings / "files" / f"pmu_{file}.csv"
    rows = pl.read_csv(path)
    if volts != 1:
        rows = rows.with_columns(pl.col("^L.-Mag.*$") * volts, pl.col("^C.-Mag.*$") * amps)
        rows.write_csv(path := tmp_path / "scaled.csv")
    assert main(["simulate", str(path), "--config", str(EXAMPLE), "-o", str(tmp_path / "out.csv")]) == 0
    table = pl.read_csv(tmp_path / "out.csv", try_parse_dates=True)
    assert_sequences(column_of(table), "voltage", *phases(rows, "L", "Vrms"))
    assert_sequences(column_of(table), "current", *phases(rows, "C", "Arms"))
    times = table.filter(pl.col("signal") == "current.zero_angle")["time"].dt.epoch("ns")
    assert (times - rows[:, 0]).abs().max() <= 1000
    assert set(table["quality"]) == {"good"}


def test_the_example_is_the_same_everywhere(recordings, mpy32):
    def replay(**options):
        recording = open_recording(recordings / "files/pmu_voltage_sag.csv", ReadOptions())
        return finish(simulate(load_gateway(EXAMPLE), {None: recording}, **options))

    first = assert_same_on_micropython(mpy32, lambda: replay(block_rows=16))
    assert replay(block_rows=1).by_signal() == replay().by_signal() == first.by_signal()
    for architecture in ("xtensawin", "rv32imc", "armv7m"):
        assert "swinggate/maths/phasors.mpy" in compile_plan(first.simulation.plan, architecture)


def test_three_sites_align_despite_delay_and_reordering(recordings, tmp_path, capsys):
    chance = np.random.default_rng(5)
    toml, words, sites, late = 'name = "sites"\ntick = "1us"\n', [], {}, {}
    for site, delay_ms in zip(SITES, (5, 40, 90), strict=True):
        sites[site] = rows = pl.read_csv(recordings / "files" / f"pmu_site_{site}.csv").rename({"": "time"})
        delays = delay_ms + chance.integers(0, 60, len(rows))
        late[site] = chance.choice(len(rows), 3, replace=False)
        delays[late[site]] = 260
        rows = rows.with_columns(arrived=pl.col("time") + pl.Series(delays) * 10**6).sort("arrived")
        assert not rows["time"].is_sorted()
        rows.write_csv(tmp_path / f"{site}.csv")
        words.append(f"{site}={tmp_path / site}.csv")
        toml += f'[[input]]\ntype = "external"\nname = "{site}"\n'
        for phase in (1, 2, 3):
            toml += (
                f'points.v{phase} = {{ unit = "V", meta.phase = {phase} }}\ncolumns.v{phase} = "L{phase}-Mag [Vrms]"\n'
            )
            toml += (
                f'points.a{phase} = {{ unit = "deg", meta.phase = {phase} }}\ncolumns.a{phase} = "L{phase}-Ang [Deg]"\n'
            )
    frames = 'frame_rate = 120\nlag = "200ms"\n'
    toml += f'[[action]]\ntype = "sequence"\nname = "v"\ngroup_by = "asset"\n{frames}'
    toml += f'[[action]]\ntype = "calculation"\nname = "all"\npoints.sum = "b90.a1 + fg.a1 + fl.a1"\n{frames}'
    (tmp_path / "sites.toml").write_text(toml)
    flags = ["--time", "time", "--arrival", "arrived", "--json", "-o", str(tmp_path / "out.csv")]
    assert main(["simulate", *words, "--config", str(tmp_path / "sites.toml"), *flags]) == 0

    table = pl.read_csv(tmp_path / "out.csv")
    for site, rows in sites.items():
        in_time = rows.filter(~pl.int_range(pl.len()).is_in(late[site].tolist()))
        assert_sequences(column_of(table), f"v_{site}", *phases(in_time, "L", "Vrms"))
    sums = sum(rows["L1-Ang [Deg]"].to_numpy() for rows in sites.values())
    sums[np.concatenate(list(late.values()))] = NAN
    np.testing.assert_allclose(column_of(table)("all.sum"), sums, atol=0.0016)
    counters = json.loads(capsys.readouterr().out)["adapters"]
    assert counters["all"]["late readings"] == counters["v"]["late readings"] == 9
    assert counters["all"]["incomplete frames"] == np.isnan(sums).sum()


def gateway(magnitude="resolution = 0.001", angle='unit = "deg"', action=""):
    points = "".join(
        f'points.m{phase} = {{ {magnitude}, meta.phase = "{phase}" }}\n'
        f'points.a{phase} = {{ {angle}, meta.phase = "{phase}" }}\n'
        for phase in "ABC"
    )
    return (
        f'[[input]]\ntype = "external"\nname = "pmu"\nperiod = "10ms"\n{points}[[action]]\ntype = "sequence"\n{action}'
    )


@pytest.mark.parametrize(
    ("magnitude", "least", "most", "angle", "turn", "step"),
    [
        ("resolution = 1", -(2**31) + 2**12, 2**31 - 2**12, 'unit = "deg"', 360, 1),
        ("resolution = 1", -20, 20, 'unit = "rad"', 2 * np.pi, 1e-7),
        (f"resolution = 1, centre = {2**31}", 0, 2**32 - 1, "wrap = 400, centre = 1234", 400, 4),
        (f"resolution = 1, centre = {2**31}", 0, 40_000, 'unit = "deg", resolution = 0.5', 360, 1e-4),
    ],
)
def test_any_phasors_are_right_to_a_millionth(mpy32, magnitude, least, most, angle, turn, step):
    chance = np.random.default_rng(7)
    magnitudes, angles = chance.integers(least, most, (3, 200)), chance.integers(-2000, 2000, (3, 200)) / 2
    magnitudes[:, :3], magnitudes[:, 3] = most, 0
    angles[:, :3] = [[0, 0, 180], [0, -120, 180], [0, 120, 180]]
    batch = batch_of(range(0, 2000, 10), *(row for pair in zip(magnitudes, angles, strict=True) for row in pair))
    toml = gateway(magnitude, angle, f"resolution = {step}\nangle_resolution = 0.000001")
    result = assert_same_on_micropython(mpy32, lambda: run(toml, pmu=batch))
    assert_sequences(result.values, "sequence", magnitudes, angles / turn * 2 * np.pi, 1e-6, step)


def test_a_missing_or_bad_phase_gives_a_flagged_result():
    columns = [[90] * 4, [0] * 4, [0, None, 0, 0], [0] * 4, [0] * 4, [0, 0, NAN, 0]]
    result = run(gateway(), pmu=batch_of([0, 10, 20, 30], *columns))
    for sequence in WEIGHTS:
        points = result.points(f"sequence.{sequence}_magnitude")
        assert points == [(0, 30, "good"), (10, None, "bad"), (20, None, "bad"), (30, 30, "good")]


def test_named_phases_and_a_result_too_large():
    toml = gateway(action='magnitudes = ["mA", "mC", "mB"]\nangles = ["aA", "aC", "aB"]\nresolution = 0.0001')
    result = run(toml, pmu=batch_of([0, 10], [100, 1e6], [0, 0], [100, 1e6], [-120] * 2, [100, 1e6], [120] * 2))
    assert result.points("sequence.negative_magnitude") == [(0, 100, "good"), (10, None, "bad|over_range")]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (gateway(angle='unit = "V"'), "could both be the magnitude of phase A"),
        (gateway(action="where = 'phase != \"C\"'"), "no magnitude of phase C"),
        (gateway(action='magnitudes = ["mA"]'), "name three"),
        (gateway().replace("meta.phase", "meta.wire"), "none has a phase"),
        (gateway().replace("resolution = 0.001", 'unit = "A"', 1), "differ in `unit`"),
    ],
)
def test_mistakes_are_refused(toml, message):
    with pytest.raises(UserError, match=message):
        run(toml)
