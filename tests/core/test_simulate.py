"""`simulate` and `decode`, as users call them."""

import csv
import json
import math
from fractions import Fraction

import pytest


@pytest.fixture
def tank(tmp_path):
    path = tmp_path / "tank.csv"
    rows = [
        f"{1000 * at},{50 + 9 * math.sin(at / 40):.4f},{at // 100},{'idle' if at < 150 else 'run'}" for at in range(600)
    ]
    path.write_text("\n".join(["t_ms,level,valve,state", *rows]))
    return path


def summary_of(cli, *words):
    status, printed, complaint = cli("simulate", *words, "--json")
    assert status == 0, complaint
    return json.loads(printed)


def rows_of(path):
    with path.open() as file:
        return [tuple(row.values()) for row in csv.DictReader(file)]


def test_the_summary_and_the_files_agree(cli, tank, tmp_path):
    out, wire, again = tmp_path / "kept.csv", tmp_path / "wire.bin", tmp_path / "again.csv"
    summary = summary_of(cli, tank, "--value", "level", "--deviation", "0.5", "-o", out, "--capture", wire)
    level = summary["signals"]["level"]
    assert (level["samples"], level["kept"]) == (600, len(rows_of(out)))
    assert 0.4 < level["max_error"] <= 0.5 and 0 < summary["data_bytes"] < wire.stat().st_size
    assert rows_of(out)[0] == ("1970-01-01T00:00:00.000000Z", "level", "50", "good")
    assert cli("decode", wire, "-o", again)[0] == 0 and again.read_bytes() == out.read_bytes()


def test_the_printed_summary(cli, tank):
    status, printed, _ = cli("simulate", tank, "--deviation", "0.5", "--start", "2024-03-01")
    assert status == 0
    for words in ("samples", "points kept", "worst error", "bytes on the wire", "2024-03-01T00:09:59", "UTC"):
        assert words in printed


def test_deviations_by_column_and_by_share(cli, tank):
    signals = summary_of(cli, tank, "--deviation", "10%", "--deviation", "LEVEL=0.25")["signals"]
    assert {name: facts["deviation"] for name, facts in signals.items()} == {"level": 0.25, "valve": 0.5}


def test_an_inventory_as_fledge_readings(cli, tank, tmp_path):
    out = tmp_path / "out.jsonl"
    summary_of(cli, tank, "--inventory", "state", "--flush-size", "200", "-o", out)
    reports = [line for line in map(json.loads, out.read_text().splitlines()) if line["asset"] == "inventory"]
    assert reports[0] == {
        "timestamp": "1970-01-01T00:03:19.000000Z",
        "asset": "inventory",
        "readings": {"Total": 200, "idle": 150, "run": 50},
    }
    assert [report["readings"]["idle"] for report in reports] == [150, 0, 0]


def test_a_door_does_not_merge_the_categories_of_its_column(cli, tank):
    summary = summary_of(cli, tank, "--value", "valve", "--deviation", "1000", "--inventory", "valve")
    assert summary["inventories"]["inventory"] == {"Total": 600} | {str(valve): 100 for valve in range(6)}


def test_classic_says_how_far_it_misses(cli, tmp_path):
    path = tmp_path / "miss.csv"
    path.write_text("t_ms,v\n0,0\n99,0.99\n100,-0.99\n101,50\n")
    assert "misses: 1.97 times" in cli("simulate", path, "--deviation", "1", "--door", "classic")[1]


@pytest.mark.parametrize(
    "values",
    [
        ["4294967295", "0", "16777217", "4294967295"],
        ["1000000000000.25", "1000000000000.5", "1000000000010.75", "1000000000000.25"],
        ["-0.0000001", "5", "0.0000003", "9"],
    ],
)
@pytest.mark.parametrize("door", ["strict", "fitted"])
def test_large_and_small_values_hold_the_deviation(cli, tmp_path, values, door):
    path, out = tmp_path / "in.csv", tmp_path / "out.csv"
    path.write_text("t_ms,v\n" + "".join(f"{at},{value}\n" for at, value in enumerate(values)))
    deviation = "0.00000005" if values[1] == "5" else "0.1"
    summary_of(cli, path, "--deviation", deviation, "--door", door, "-o", out)
    got = [row[2] for row in rows_of(out)]
    assert all(abs(Fraction(a) - Fraction(b)) <= Fraction(deviation) for a, b in zip(got, values, strict=True))
    assert not any("e" in value for value in got)


def test_a_bad_value_is_valid_json(cli, tmp_path):
    path, out = tmp_path / "in.csv", tmp_path / "out.jsonl"
    path.write_text("t_ms,v\n0,1\n1,NaN\n2,2\n")
    summary_of(cli, path, "--deviation", "0.1", "-o", out)
    lines = [json.loads(line, parse_constant=pytest.fail) for line in out.read_text().splitlines()]
    assert [line["readings"]["v"] for line in lines] == [1, None, 2]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--value", "levle"], "levle"),
        (["--time", "when"], "when"),
        (["--deviation", "0"], "--deviation 0"),
        (["--deviation=-1"], "--deviation -1"),
        (["--deviation", "nan"], "--deviation nan"),
        (["--deviation", "depth=1"], "depth"),
        (["--min-interval", "5"], "--min-interval"),
        (["--min-interval", "5s", "--max-interval", "5s"], "--max-interval"),
        (["--inventory", "stat"], "'state'"),
        (["--flush-size", "0"], "--flush-size"),
    ],
)
def test_a_mistake_is_named_and_spares_the_output(cli, tank, tmp_path, words, named):
    out = tmp_path / "kept.csv"
    out.write_text("precious")
    status, _, complaint = cli("simulate", tank, *words, "-o", out)
    assert (status, out.read_text()) == (2, "precious")
    assert named in complaint and "Traceback" not in complaint


def test_a_missing_file_and_an_output_over_the_input_are_refused(cli, tank, tmp_path):
    status, _, complaint = cli("simulate", tmp_path / "gone.csv")
    assert status == 2 and "gone.csv" in complaint
    before = tank.read_bytes()
    assert cli("simulate", tank, "-o", tank)[0] == 2 and tank.read_bytes() == before


def test_the_main_job(cli, recordings, tmp_path):
    path = recordings / "signals" / "nab__machine_temperature.csv"
    flags = ["--time", "t_ms", "--time-unit", "ms", "--value", "value", "--deviation", "1.5"]
    value = summary_of(cli, path, *flags, "-o", tmp_path / "kept.csv")["signals"]["value"]
    assert value["samples"] == 22683 and value["kept"] < 1500 and value["max_error"] <= 1.5


def test_every_real_file_replays(cli, recordings):
    for path in sorted((recordings / "files").iterdir()):
        signals = summary_of(cli, path, *["--day-first"] * ("wind_mast" in path.name))["signals"]
        assert signals and all(facts["max_error"] <= facts["deviation"] for facts in signals.values()), path


def test_machine_states_by_time_and_tags_as_steps(cli, recordings, tmp_path):
    path, out = recordings / "files" / "cnc_states_long_form.txt", tmp_path / "out.jsonl"
    flags = ["--inventory", "execution", "--value", "Fovr"]
    rows = summary_of(cli, path, *flags)["inventories"]["inventory"]
    assert round(100 * rows["ACTIVE"] / rows["Total"]) == 32
    fresh = tmp_path / "fresh.txt"
    fresh.write_text("".join(line for line in path.open() if line >= "2018-05-10"))
    seconds = summary_of(cli, fresh, *flags, "--by-time", "-o", out)["inventories"]["inventory"]
    assert round(100 * seconds["ACTIVE"] / seconds["Total"]) == 9
