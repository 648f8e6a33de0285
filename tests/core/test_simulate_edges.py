"""`simulate` on recordings and flags at the edges of what it holds."""

import sqlite3
from contextlib import closing
from random import Random

import pytest

from swinggate_host.simulation import run
from tests.core.test_simulate import rows_of, summary_of


@pytest.fixture
def column(tmp_path):
    """Writes a recording of one column, `v`, by default with a row each second."""

    def write(values, times_us=None):
        path = tmp_path / "in.csv"
        times_us = times_us or [at * 10**6 for at in range(len(values))]
        path.write_text("t_us,v\n" + "".join(f"{time},{value}\n" for time, value in zip(times_us, values, strict=True)))
        return path

    return write


def counts_of(cli, *words):
    return summary_of(cli, *words)["inventories"]["inventory"]


@pytest.mark.parametrize("spike", ["9.9e37", "-1.7976931348623157e308", "1e15"])
def test_one_spike_does_not_flatten_the_other_values(cli, column, spike):
    path = column([*[0.25, -0.5, 0.125] * 10, spike])
    facts = summary_of(cli, path)["signals"]["v"]
    assert (facts["deviation"], facts["kept"], facts["bad"]) == (0.0075, 30, 1)
    assert counts_of(cli, path, "--expression", "v > 0") == {"Total": 31, "true": 20, "false": 10, "(missing)": 1}
    assert counts_of(cli, path, "--inventory", "v").items() >= {"0.25": 10, "-0.5": 10, "0.125": 10}.items()


@pytest.mark.parametrize(
    "labels",
    [["4006381333931", "4006381333932", "5901234123457"], ["123456789012345678", "123456789012345679"], [*"123NR"]],
)
def test_long_codes_and_letters_among_numbers_are_categories(cli, column, labels):
    counts = counts_of(cli, column([*labels, "NaN", *labels, "Bad"]), "--inventory", "v")
    assert counts == {"Total": 2 * len(labels) + 2, "(missing)": 2} | dict.fromkeys(labels, 2)


@pytest.mark.parametrize(
    ("values", "deviation"), [([at / 7 for at in range(50)], "1e-12"), ([17 * 10**17 + at for at in range(50)], "1")]
)
def test_a_deviation_that_cannot_be_held_is_refused_with_one_that_can(cli, column, values, deviation):
    status, _, complaint = cli("simulate", column(values), "--deviation", deviation)
    assert status == 2 and "--deviation" in complaint
    assert summary_of(cli, column(values), "--deviation", complaint.split()[-3])["signals"]["v"]["bad"] == 0


def test_a_minus_after_the_number_or_brackets(cli, column, tmp_path):
    summary_of(cli, column(["3.5-", "(2.25)", "9.75-"]), "-o", tmp_path / "out.csv")
    assert [row[2] for row in rows_of(tmp_path / "out.csv")] == ["-3.5", "-2.25", "-9.75"]


def test_long_intervals_on_jittered_microseconds(cli, column):
    path = column([0, 5, 0, 5, 0], [1, 60_000_007, 120_000_002, 9_000_000_003, 9_060_000_005])
    assert summary_of(cli, path, "--timeout", "1h")["signals"]["v"]["gaps"] == 1
    assert summary_of(cli, path, "--min-interval", "1h")["signals"]["v"]["inside_min_interval"] == 1


@pytest.mark.parametrize(
    "words",
    [
        ["--tick", "0.5us"],
        ["--flush-interval", "10s", "--tick", "7s"],
        ["--deviation", "0.1", "--resolution", "1"],
        ["--timeout", "1h", "--tick", "1us"],
        ["--expression", "v + 'a'"],
    ],
)
def test_a_refusal_names_flags_and_no_keys(cli, column, words):
    status, _, complaint = cli("simulate", column([0.25, 0.5]), *words)
    assert status == 2 and complaint.startswith(f"error: {words[0]}: ") and "`tick`" not in complaint


def test_a_stray_date_does_not_start_endless_reports(cli, column):
    path = column([1, 2, 3], [0, 10**6, 4 * 10**15])
    status, _, complaint = cli("simulate", path, "--flush-interval", "1m")
    assert status == 2 and "2096-10-02" in complaint and "--flush-interval" in complaint


def test_newest_rows_first(cli, column):
    path = column([1, 2, 3], [3, 2, 1])
    for words, expected in ((["simulate"], 0), (["simulate", "--by-time"], 2), (["tune"], 2)):
        status, _, complaint = cli(*words, path)
        assert status == expected and "newest rows first" in complaint


def test_labels_past_the_table(cli, column, tmp_path):
    labels = [f"lot{at}" for at in range(4100)]
    status, _, complaint = cli("simulate", column(["x" * 256, *labels]), "--value", "v", "-o", tmp_path / "out.csv")
    assert status == 0 and "5 values of 'v'" in complaint and "4,096 labels of up to 255 bytes" in complaint
    assert [row[2] for row in rows_of(tmp_path / "out.csv")] == ["", *labels[:4096], ""]


@pytest.mark.parametrize("flag", ["--capture", "--report"])
def test_no_output_is_replaced_if_another_cannot_be_written(cli, column, tmp_path, flag):
    out = tmp_path / "out.csv"
    out.write_text("precious")
    assert cli("simulate", column([1, 2]), "-o", out, flag, tmp_path / "gone" / "a.html")[0] == 2
    assert out.read_text() == "precious"


@pytest.mark.parametrize("words", [["simulate", "--capture"], ["tune", "--force", "-o"]])
def test_a_database_is_never_written_over(cli, column, tmp_path, words):
    store = tmp_path / "plant.db"
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("CREATE TABLE points (value)")
    before = store.read_bytes()
    assert cli(*words, store, column([1, 2]))[0] == 2 and store.read_bytes() == before


def test_raw_samples_are_compiled_for_sooner(cli, column, tmp_path, monkeypatch):
    choices, run_plan = [], run.run_plan

    def note(plan, batches, compiled, on_progress):
        choices.append(compiled)
        return run_plan(plan, batches, False, on_progress)

    monkeypatch.setattr(run, "run_plan", note)
    monkeypatch.setattr(run, "WORTH_COMPILING", 200)
    path, config = column(range(100)), tmp_path / "raw.toml"
    config.write_text('name = "raw"\n[[input]]\ntype = "external"\npoints.v = {}\n')
    summary_of(cli, path)
    summary_of(cli, path, "--config", config)
    assert choices == [False, True]


def test_percentages_add_up_to_whole_readings(cli, column):
    path = column([*"aab"] * 7)
    assert counts_of(cli, path, "--inventory", "v", "--percentage", "--flush-size", "7") == {
        "Total": 21,
        "a": 14,
        "b": 7,
    }


@pytest.mark.parametrize("words", [[], ["--timeout", "2s", "--inventory", "tag3"], ["--expression", "tag1 > tag2"]])
def test_many_tags_give_the_same_without_whole_rows(cli, tmp_path, monkeypatch, words):
    chance, path, results = Random(1), tmp_path / "long.csv", []
    cells = (chance.choice([f"{chance.random():.6f}"] * 20 + ["Bad", "", "9.9e37"]) for _ in range(3000))
    rows = (f"{at * 100 + at // 700 * 5000},tag{chance.randrange(20)},{cell}\n" for at, cell in enumerate(cells))
    path.write_text("t_ms,tag,value\n" + "".join(rows))
    for few in (4, 100):
        monkeypatch.setattr("swinggate_sim.feed.FEW_TAGS", few)
        summary = summary_of(cli, path, *words, "--deviation", "0.2", "--capture", tmp_path / "wire")
        results.append((summary, (tmp_path / "wire").read_bytes()))
    assert results[0] == results[1] and len(results[0][0]["signals"]) == 20


@pytest.mark.parametrize(("values", "warns"), [([1, 2, 3], True), ([1], False)])
def test_a_timeout_shorter_than_the_period(cli, column, values, warns):
    assert ("--timeout is shorter" in cli("simulate", column(values), "--timeout", "5us")[2]) == warns
