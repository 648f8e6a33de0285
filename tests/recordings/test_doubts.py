"""Files that could be misread without a word: each is read rightly, or stops with the flag that settles it."""

import json

import pytest

from swinggate_common.errors import UserError
from swinggate_host.cli import main

TIMES = [f"2024-03-01 10:0{minute}:00" for minute in range(6)]


def counts(result):
    return {name: sum(cell is not None for cell in cells) for name, cells in result.cells.items()}


def interleaved(heading, labels):
    rows = (f"{time},{label},{row + 50 * at}\n" for row, time in enumerate(TIMES) for at, label in enumerate(labels))
    return f"time,{heading},load\n" + "".join(rows)


def stacked(heading, labels, rows=6):
    lines = (f"{row},{row % 5 + 50 * at},{label}\n" for at, label in enumerate(labels) for row in range(rows))
    return f"time,load,{heading}\n" + "".join(lines)


@pytest.mark.parametrize("form", [interleaved, stacked])
def test_a_label_parts_series_and_any_other_column_needs_the_flag(read, form):
    assert counts(read(form("machine", "78"))) == {"7": 6, "8": 6}
    assert counts(read(form("side", ["in", "out"]))) == {"in": 6, "out": 6}
    with pytest.raises(UserError, match="--tag 'pump'"):
        read(form("pump", "78"))
    assert counts(read(form("pump", "78"), tag="pump")) == {"7": 6, "8": 6}
    assert counts(read(form("pump", "78"), wide=True)) == {"pump": 12, "load": 12}


def test_a_second_series_may_start_far_down(read):
    assert counts(read(stacked("side", ["in", "out"], 40_000))) == {"in": 40_000, "out": 40_000}


@pytest.mark.parametrize("tag", [None, "tag", "tag+probe"])
def test_tags_may_take_two_columns(read, tag):
    rows = (f"{time},{name},{probe},1\n" for name in ("ph", "orp") for probe in "AB" for time in TIMES)
    assert counts(read("time,tag,probe,value\n" + "".join(rows), tag=tag)) == dict.fromkeys(
        ["ph.A", "ph.B", "orp.A", "orp.B"], 6
    )


def test_series_that_take_turns_at_their_own_times(read):
    rows = "".join(f"{second},{'ab'[second % 2]},{second % 2 * 90 + second / 10},1\n" for second in range(12))
    assert list(read("t,node,x,y\n" + rows).cells) == ["a.x", "a.y", "b.x", "b.y"]
    assert "--tag 'phase'" in read("t,phase,x,y\n" + rows).recording.warnings[0]


def test_series_with_no_label_stop_it_but_a_coarse_or_reset_clock_does_not(read):
    zigzag = "".join(f"{row // 2},{row % 2 * 90 + row / 10}\n" for row in range(12))
    cycles = "".join(f"{row % 4},{row}\n" for row in range(12))
    for rows in (zigzag, cycles):
        with pytest.raises(UserError, match=r"times come again.*--wide-form"):
            read("t,v\n" + rows)
    coarse = "".join(f"{row // 4},{row * 7 % 11}\n" for row in range(40))
    reset = "".join(f"{row},{row % 3}\n" for spell in (9, 20, 11) for row in range(spell))
    assert counts(read("t,v\n" + coarse)) == counts(read("t,v\n" + reset)) == {"v": 40}


@pytest.mark.parametrize(
    "header, row, first",
    [
        ("Date,Time", "2024-03-01,01:0{}:00 p. m.", "2024-03-01T13:00:00"),
        ("Date,Time", "2024-03-01,01:0{}:00 odp.", "2024-03-01T13:00:00"),
        ("时间", "2024/3/1 下午 01:0{}:00", "2024-03-01T13:00:00"),
        ("Date,Time,half", "2024-03-01,1:0{}:00,PM", "2024-03-01T13:00:00"),
        ("secs,nsecs", "1709298000,{}5000000", "2024-03-01T13:00:00.005"),
    ],
)
def test_every_part_of_a_time_is_read(read, header, row, first):
    result = read(f"{header},T\n" + "".join(f"{row.format(at)},2{at}\n" for at in range(4)))
    assert (result.times[0], len(set(result.times)), list(result.cells)) == (first, 4, ["T"])


@pytest.mark.parametrize(
    "header, row, options",
    [
        ("Date,Heure", "2024-03-01,10h0{}", {"time": "Date+Heure", "time_format": "%Y-%m-%d %Hh%M"}),
        ("Date,Time", "1 févr. 2024,10:0{}", {"time": "Date+Time", "time_format": "%d févr. %Y %H:%M"}),
        ("Date,Minute", "2024-03-01 10:00,{}", {"time": "Date+Minute", "time_format": "%Y-%m-%d %H:00 %M"}),
        ("time,utc_offset", "2024-03-01 12:0{},+02:00", {"time": "time+utc_offset"}),
    ],
)
def test_a_part_that_cannot_be_read_stops_it(read, header, row, options):
    content = f"{header},T\n" + "".join(f"{row.format(at)},2{at}\n" for at in range(4))
    with pytest.raises(UserError, match=r"looks like .*--time"):
        read(content)
    assert read(content, **options).times[1].endswith("-01T10:01:00")


@pytest.fixture
def simulate(tmp_path, capsys):
    def simulate(content, *flags):
        (path := tmp_path / "in.csv").write_text(content)
        assert main(["simulate", str(path), "--json", *map(str, flags)]) == 0
        printed = capsys.readouterr()
        return json.loads(printed.out)["signals"], printed.err

    return simulate


def test_a_repeated_far_value_is_questioned_and_left_out_of_the_span(simulate):
    def content(mark):
        return "t,v\n" + "".join(f"{row},{mark if row in (7, 8) else 500 + row % 11}\n" for row in range(40))

    signals, said = simulate(content(-9999.0))
    assert "--missing=-9999" in said and (signals["v"]["deviation"], signals["v"]["bad"]) == (0.1, 0)
    signals, said = simulate(content(-9999.0), "--missing=-9999")
    assert not said and (signals["v"]["deviation"], signals["v"]["bad"]) == (0.1, 2)
    assert not simulate(content(0))[1]


MONTH = 30 * 86400
WITH_A_HOLE = [60 * row + MONTH * (row >= 30) for row in range(60)]


def gaps(signals):
    return {name: (facts["samples"], facts["gaps"]) for name, facts in signals.items()}


def test_a_long_silence_is_a_gap_in_an_export(simulate, tmp_path, capsys, small_blocks):
    content = "t,v\n" + "".join(f"{time},{time}\n" for time in WITH_A_HOLE)
    signals, said = simulate(content, "-o", store := tmp_path / "out.sqlite")
    assert gaps(signals) == {"v": (60, 1)} and "30.0 days" in said
    assert main(["export", str(store), "--every", "1d", "-o", str(out := tmp_path / "out.csv")]) == 0
    assert out.read_text().count(",good") == 1
    capsys.readouterr()
    assert gaps(simulate(content, "--bridge-silences")[0]) == {"v": (60, 0)}
    signals, _ = simulate(content, "--timeout", "40d")
    assert gaps(signals) == {"v": (60, 0)}


@pytest.mark.parametrize("tags", ["ab", "abcdef"])
def test_tags_fall_silent_together_or_alone(simulate, tags):
    rows = [(time, tag) for time in WITH_A_HOLE for tag in tags]
    signals, _ = simulate("t,tag,value\n" + "".join(f"{time},{tag},{time % 7}\n" for time, tag in rows))
    assert gaps(signals) == dict.fromkeys(tags, (60, 1))
    rows = [(time, tag) for time in range(60) for tag in tags if tag != "b" or not 20 <= time < 40]
    signals, _ = simulate("t,tag,value\n" + "".join(f"{time},{tag},{time % 7}\n" for time, tag in rows))
    assert {name for name, facts in signals.items() if facts["gaps"]} == {"b"}


def test_what_is_no_silence(simulate):
    slower = [*range(40), *range(100, 400, 60)]
    missed = [time for time in range(40) if not 10 < time < 15]
    stray = [*range(20), 10**8, *range(20, 40)]
    for times, expected in ((slower, 1), (missed, 0), (stray, 0)):
        assert simulate("t,v\n" + "".join(f"{time},{time % 7}\n" for time in times))[0]["v"]["gaps"] == expected
    changes = [0, 1, 9, 50, 52, 300, MONTH]
    content = "t,tag,value\n" + "".join(f"{time},{tag},{time % 17}\n" for time in changes for tag in "ab")
    assert gaps(simulate(content)[0]) == {"a": (7, 0), "b": (7, 0)}


def test_a_silence_is_no_reading_in_an_inventory(tmp_path, capsys):
    (path := tmp_path / "in.csv").write_text("t,state\n" + "".join(f"{time},run\n" for time in WITH_A_HOLE))
    for flags in (["--inventory", "state"], ["--expression", "state == 'run'"]):
        assert main(["simulate", str(path), "--json", *flags]) == 0
        (amounts,) = json.loads(capsys.readouterr().out)["inventories"].values()
        assert set(amounts.values()) - {0} == {60}
