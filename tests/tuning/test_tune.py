import csv
import json
import tomllib

import numpy as np
import pytest

from swinggate.outputs.queue import PREFIX
from swinggate_host.cli import main
from swinggate_host.tuning.trial import shortest_outage
from swinggate_host.wire.capture import Capture

SECONDS = np.arange(3000)
NOISE = np.random.default_rng(1).normal(size=len(SECONDS))
WAVE = (20 * np.sin(SECONDS / 200) + 0.2 * NOISE).round(3)


@pytest.fixture
def write(tmp_path):
    def write(columns, times=SECONDS):
        with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["time", *columns], *zip(times, *columns.values(), strict=True)])
        return tmp_path / "in.csv"

    return write


@pytest.fixture
def ask(capsys):
    def ask(*words):
        assert main([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return ask


@pytest.fixture
def tune_and_replay(ask, tmp_path):
    """Checks that the gateway file gives just what `tune` said."""

    def both(path, *flags):
        tuned = ask("tune", path, *flags, "-o", tmp_path / "g.toml")
        replayed = ask("simulate", path, "--config", tmp_path / "g.toml", "--capture", tmp_path / "capture")
        assert tuned["data_bytes"] == replayed["data_bytes"]
        assert tuned["signals"].keys() == replayed["signals"].keys()
        for name, signal in replayed["signals"].items():
            assert all(
                tuned["signals"][name][key] == signal[key] for key in ("samples", "kept", "max_error", "deviation")
            )
            assert signal["max_error"] <= signal["deviation"]
        return tuned, replayed

    return both


def test_it_finds_the_noise_and_recommends_three_times_that(write, ask):
    spiked = np.where(SECONDS % 500 == 250, 35, WAVE)
    found = ask("tune", write({"level": spiked}))
    signal = found["signals"]["level"]
    assert signal["noise"] == pytest.approx(0.2, rel=0.08)
    assert signal["deviation"] == pytest.approx(3 * signal["noise"], rel=0.02)
    assert found["seconds_seen"] == 2999
    assert found["bytes_per_day"] == pytest.approx(found["data_bytes"] * 86400 / 2999, abs=1)
    kept = [option["kept"] for option in signal["options"]]
    assert kept == sorted(kept, reverse=True) and kept[0] > 10 * kept[-1]
    assert all(0.8 < option["max_error"] / option["deviation"] <= 1 for option in signal["options"])


def test_a_coarse_sensors_step_counts_as_noise(write, ask):
    stepped = (np.rint(40 * np.sin(SECONDS / 900)) * 0.0489).round(3)
    assert ask("tune", write({"t": stepped}))["signals"]["t"]["deviation"] == pytest.approx(0.042, rel=0.05)


@pytest.mark.parametrize("flags", [[], ["--door", "fitted"], ["--step"]])
def test_its_file_replays_the_same_whatever_the_names(write, tune_and_replay, tmp_path, flags):
    names = ['a "b" \\ c', "x.y", "[z]*", "7", "2", "°C # = 1", "recording", "</script>", "recording.x.y"]
    columns = {name: WAVE[:300] * (rank + 1) for rank, name in enumerate(names)}
    tuned, _ = tune_and_replay(write(columns, SECONDS[:300] * 2 + 0.25), *flags)
    assert len(tuned["signals"]) == len(names)
    points = tomllib.loads((tmp_path / "g.toml").read_text("utf-8"))["input"][0]["points"]
    assert not any("exact" in point or "\0" in name for name, point in points.items())


@pytest.mark.parametrize(
    "values",
    [np.zeros(3000), SECONDS % 2, WAVE + 4e9, WAVE * 1e-12, np.where(SECONDS == 9, 1e7, WAVE), SECONDS * 2.5],
    ids=["constant", "switch", "large", "tiny", "spike", "ramp"],
)
def test_odd_signals_are_tuned_and_none_is_flagged(write, tune_and_replay, values):
    _, replayed = tune_and_replay(write({"v": values}), "--value", "v")
    assert replayed["signals"]["v"]["bad"] == 0


@pytest.mark.parametrize("name", ["hobo_u23.csv", "machine_temperature_clock_step.csv"])
def test_real_files(recordings, tune_and_replay, name):
    tuned, _ = tune_and_replay(recordings / "files" / name)
    assert all(signal["kept"] < signal["samples"] / 2 for signal in tuned["signals"].values())


def test_a_byte_budget_is_met_and_used(write, tune_and_replay):
    tuned, _ = tune_and_replay(write({"a": WAVE, "b": NOISE.cumsum().round(2)}), "--bytes-per-day", "50KB")
    assert 0.88 * 51200 < tuned["bytes_per_day"] <= 51200


def test_an_outage_is_covered_in_the_busiest_stretch(write, tune_and_replay, tmp_path):
    burst = np.where((SECONDS > 1000) & (SECONDS < 2000), 5 * NOISE, 0).round(2)
    tuned, _ = tune_and_replay(write({"a": burst}), "--outage", "10m", "--queue", "1KB", "--spool", "off")
    assert 600 <= 3600 * tuned["outage_hours"] < 800
    frames = Capture((tmp_path / "capture").read_bytes()).boots[0].frames.values()
    # All the bytes come in the 1000 s burst, so its rate, and not the file's average, is what must fit.
    assert sum(len(frame.payload) + PREFIX for frame in frames) * 600 / 1000 == pytest.approx(900, abs=150)


def test_the_outage_is_the_average_where_the_queue_never_fills():
    assert shortest_outage(np.array([5.0, 10]), np.array([100, 100]), 1000, 10) == 50
    assert shortest_outage(np.array([100.0, 101, 102, 103, 200]), np.full(5, 100), 250, 200) == 2


def test_time_with_the_logger_off_is_left_out(write, ask):
    found = ask("tune", write({"a": WAVE}, SECONDS + 86400 * (SECONDS > 1500)))
    assert (found["seconds_seen"], found["seconds_silent"]) == (2998, 86401)


def test_it_overwrites_only_when_asked(write, tmp_path, capsys):
    path, output = str(write({"a": WAVE})), tmp_path / "g.toml"
    output.write_text("mine")
    assert main(["tune", path, "-o", str(output)]) == 2
    assert output.read_text() == "mine"
    assert main(["tune", path, "-o", path, "--force"]) == 2
    assert main(["tune", path, "-o", str(output), "--force"]) == 0
    said = capsys.readouterr().out
    assert said.count("<- recommended") == 1 and "3 times the noise" in said and "50.0 minutes" in said


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (3000, ["--bytes-per-day", "10"], "no deviation meets this budget"),
        (3000, ["--value", "state"], "holds no numbers"),
        (3000, ["--queue", "100"], "not from 1KB"),
        (1, [], "covers no time"),
    ],
)
def test_refusals_name_the_cause(write, capsys, rows, flags, message):
    path = write({"a": WAVE[:rows], "state": ["idle"] * rows}, SECONDS[:rows])
    assert main(["tune", str(path), *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_total_may_grow_far_past_the_recording_that_was_tuned(write, ask, tmp_path):
    ask("tune", write({"kwh": (SECONDS * 0.001 + NOISE * 1e-4).round(6)}), "-o", tmp_path / "g.toml")
    later = ask("simulate", write({"kwh": 50_000 + SECONDS * 0.001}), "--config", tmp_path / "g.toml")
    assert later["signals"]["kwh"]["bad"] == 0


def test_its_file_leaves_the_tick_to_the_sensor(write, ask, tmp_path):
    ask("tune", write({"a": WAVE[:100]}, 60 * SECONDS[:100]), "-o", tmp_path / "g.toml")
    assert "tick" not in tomllib.loads((tmp_path / "g.toml").read_text())


DEPLOYED = """\ufeff# The north tank
name = "tank"
board = "esp32"

[[input]]
type = "text"
name = "tank"
rx = 16
points.level = {}   # metres
points.count = { resolution = 1 }

[[action]]
type = "statistics"
name = "mean"
signals = "tank.level"
statistics = ["mean"]
window = "5s"

[[action]]
type = "door"
signals = ["tank.level", "tank.count"]
%s

[[action]]
type = "door"
signals = "mean"
deviation   = %s  # a guess

[[output]]
type = "text"
tx = 4

[[output]]
type = "link"
queue = "4KB"
spool = "64KB"
""".replace("\n", "\r\n")


@pytest.mark.parametrize(
    "before, after",
    [
        ("deviation = 5 # both", "deviation = { level = %s, count = %s } # both"),
        ('deviation.level = 5\r\ndeviation."tank.count" = 5', 'deviation.level = %s\r\ndeviation."tank.count" = %s'),
        ("[action.deviation]\r\nlevel = 5 # m\r\ncount = 5", "[action.deviation]\r\nlevel = %s # m\r\ncount = %s"),
    ],
)
def test_a_deployed_file_changes_only_in_its_deviations(write, ask, tmp_path, before, after):
    path = write({"level": WAVE[:200], "count": SECONDS[:200] // 50}, SECONDS[:200])
    (config := tmp_path / "tank.toml").write_bytes(original := (DEPLOYED % (before, 9)).encode())
    config.chmod(0o600)
    tuned = ask("tune", path, "--config", config, "--write")
    level, count, mean = (
        f"{tuned['signals'][name]['deviation']:g}" for name in ("tank.level", "tank.count", "mean.level_mean")
    )
    assert config.read_bytes() == (DEPLOYED % (after % (level, count), mean)).encode() != original
    assert config.stat().st_mode & 0o777 == 0o600
    assert float(level) == pytest.approx(0.6, rel=0.2) and count == "1"
    assert (tuned["board"], tuned["queue"], tuned["spool_bytes"]) == ("esp32", 4096, 65536)
    replayed = ask("simulate", path, "--config", config)
    assert all(replayed["signals"][name]["kept"] == signal["kept"] for name, signal in tuned["signals"].items())


def test_a_deployed_file_is_written_only_when_asked(write, ask, tmp_path, capsys):
    path = write({"level": WAVE[:50], "count": SECONDS[:50]}, SECONDS[:50])
    (config := tmp_path / "tank.toml").write_bytes(original := (DEPLOYED % ("deviation = 5", 9)).encode())
    tuned = ask("tune", path, "--config", config, "--value", "level", "-o", tmp_path / "copy.toml")
    assert list(tuned["signals"]) == ["tank.level"] and tuned["signals"]["tank.level"]["present_deviation"] == 5
    assert "count = 5 }" in (tmp_path / "copy.toml").read_text("utf-8")
    for flags in (["--config", config, "--write", "--spool", "off"], ["--write"], ["--config", config, "-o", config]):
        assert main(["tune", str(path), *map(str, flags)]) == 2
    assert config.read_bytes() == original


def test_two_inputs_can_share_one_recording(write, ask, tmp_path):
    inputs = "".join(f'[[input]]\ntype = "external"\nname = "{name}"\npoints.{name} = {{}}\n' for name in "ab")
    (config := tmp_path / "two.toml").write_text(f'name = "two"\n{inputs}[[action]]\ntype = "door"\ndeviation = 1')
    tuned = ask("tune", write({"a": WAVE[:200], "b": NOISE[:200]}, SECONDS[:200]), "--config", config)
    assert {name: signal["samples"] for name, signal in tuned["signals"].items()} == {"a.a": 200, "b.b": 200}
