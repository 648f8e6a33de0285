import json
from datetime import datetime

import polars as pl
import pytest

from swinggate_common.errors import UserError

LONG = "0,temp,Bad\n0,state,idle\n1,temp,2.5\n1,state,run\n2,temp,3\n2,state,run\n"


@pytest.mark.parametrize("header", ["time,tag,value\n", "Zeit,Messstelle,Betrag\n", ""])
def test_long_form(read, header):
    result = read(header + LONG)
    assert result.recording.long_form
    assert result.cells == {
        "temp": ["BAD", None, 2.5, None, 3, None],
        "state": [None, "idle", None, "run", None, "run"],
    }
    only = read(header + LONG, only=lambda recording: [recording.find("TEMP")])
    assert (only.nanoseconds, only.cells) == ([0, 10**9, 2 * 10**9], {"temp": ["BAD", 2.5, 3]})


def test_the_form_can_be_named(read):
    assert list(read("time,tag,value\n" + LONG, wide=True).cells) == ["tag", "value"]
    content = "t,pump,flow,head\n0,7,1,2\n1,8,3,4\n"
    assert not read(content).recording.long_form
    assert read(content, tag="pump").cells == {
        "7.flow": [1, None], "7.head": [2, None], "8.flow": [None, 3], "8.head": [None, 4],
    }  # fmt: skip


def test_letter_case_parts_only_symbols(read):
    result = read("t,tag,value\n0,Temp,1\n1,TEMP,2\n2,P,3\n3,p,4\nt,tag,value\n")
    assert result.cells == {"Temp": [1, 2, None, None], "P": [None, None, 3, None], "p": [None, None, None, 4]}
    assert read('{"t": 0, "T": 20, "on": true}\n{"t": 1, "T": 21, "on": 0}\n').cells == {"T": [20, 21], "on": [1, 0]}


def test_influxdb_annotations(read):
    header = "#datatype,long,dateTime:RFC3339,dateTime:RFC3339,double,string\n,table,_start,_time,_value,_field\n"
    result = read(header + "".join(f",0,2024-03-01T00:00:00Z,2024-03-01T10:0{n}:00Z,{n},temp\n" for n in (1, 2)))
    assert (result.times[0], result.cells) == ("2024-03-01T10:01:00", {"temp": [1, 2]})


def test_a_state_beside_a_value_is_not_a_tag(read):
    rows = "".join(f"{row},{['idle', 'run'][row // 10 % 2]},{row % 7}\n" for row in range(60))
    assert not read("time,state,value\n" + rows).recording.long_form
    assert not read(rows).recording.long_form


def test_a_tag_may_first_come_far_down(read, small_blocks):
    result = read("t,tag,value,unit\n" + "".join(f"{row},a,1,V\n" for row in range(200)) + "200, b ,2,bar\n")
    assert (result.cells["b"][-2:], result.recording.find("b").unit) == ([None, 2], "bar")


@pytest.mark.parametrize(
    "times, on_change", [([0, 10, 20, 31, 40, 50, 90, 100], False), ([0, 1, 9, 50, 52, 300], True)]
)
def test_only_uneven_tags_are_on_change(read, times, on_change):
    content = "t,tag,value\n" + "".join(f"{time},{tag},{time % 17}\n" for time in times for tag in "ab")
    assert [column.on_change for column in read(content).recording.columns] == [on_change] * 2


def test_swinggates_own_csv(read):
    rows = [(0, "p.x", "1.5", "good"), (1, "p.x", "", "gap"), (9, "p.x", "-2", "good"), (59, "p.x", "4", "bad_data")]
    rows.append((59, "'=s", "'=1+1", "good"))
    lines = [f"2024-03-01T10:00:{second:02}.000Z,{','.join(cells)}\n" for second, *cells in rows]
    result = read("time,signal,value,quality\n" + "".join(lines))
    assert result.cells == {"p.x": [1.5, "BAD", -2, "BAD", None], "=s": [None] * 4 + ["=1+1"]}
    assert not result.recording.find("x").on_change


RECORDS = [{"ts": 1700000000123456789 + row, "v": row / 2, "motor": {"on": row > 0}} for row in range(40)]


@pytest.mark.parametrize(
    "content",
    ["\n".join(map(json.dumps, RECORDS)), json.dumps(RECORDS), json.dumps(RECORDS, indent=2)],
    ids=["lines", "array", "indented"],
)
def test_json(read, small_blocks, content):
    result = read(content)
    assert result.nanoseconds == [record["ts"] for record in RECORDS]
    assert result.cells == {"v": [row / 2 for row in range(40)], "motor.on": [0] + [1] * 39}


def test_json_fields_come_and_go(read, small_blocks):
    content = '{"t": 0, "v": null}\n' * 50 + '{"T": 1.000000001, "v": "Bad", "late": "x"}\n{"t": 2, "v": 7}\n'
    result = read(content)
    assert result.nanoseconds[-2:] == [10**9 + 1, 2 * 10**9]
    assert {name: cells[-3:] for name, cells in result.cells.items()} == {
        "v": [None, "BAD", 7],
        "late": [None, "x", None],
    }


@pytest.mark.parametrize("keys", [("timestamp", "asset", "readings"), ("user_ts", "asset_code", "reading")])
def test_fledge_readings(read, keys):
    readings = [("pump", {"flow": 1, "head": 2}), ("fan", {"rpm": 900}), ("pump", {"flow": 3})]
    rows = [(f"2024-03-01 10:00:0{row}.000000+00:00", *reading) for row, reading in enumerate(readings)]
    content = "\n".join(json.dumps(dict(zip(keys, row, strict=True))) for row in rows)
    result = read(content, only=lambda recording: [recording.find("pump.flow"), recording.find("head")])
    assert result.times == ["2024-03-01T10:00:00", "2024-03-01T10:00:02"]
    assert result.cells == {"pump.flow": [1, 3], "pump.head": [2, None]}


@pytest.mark.parametrize(
    "record, message",
    [
        ('{"t": 1, "v": ', "line 2: not a JSON record"),
        ('{"t": "soon", "v": 1}', "line 2: cannot read 'soon'"),
        ('{"v":' * 9 + "1" + "}" * 9, "more than 8 levels"),
        ('{"v":' + "[" * 100_000, "more than 8 levels"),
        (json.dumps({"v": list(range(5000))}), "more than 4096 fields"),
    ],
    ids=["cut", "time", "deep", "very deep", "wide"],
)
def test_json_refusals(read, record, message):
    with pytest.raises(UserError, match=message):
        read('{"t": 0, "v": 1}\n' + record + "\n")


@pytest.mark.parametrize("zone, options", [("Europe/Berlin", {}), (None, {"timezone": "Europe/Berlin"})])
def test_parquet(read, tmp_path, zone, options):
    count = 20_000
    frame = pl.DataFrame(
        {
            "v": pl.Series([0.1, None, float("nan"), 2] * (count // 4), dtype=pl.Float32),
            "when": pl.Series([datetime(2024, 3, 1, 11)] * count).dt.replace_time_zone(zone),
            "motor": [{"on": True, "^.*$": 3}] * count,
            "state": pl.Series(["idle"] * count, dtype=pl.Categorical),
        }
    )
    frame.write_parquet(path := tmp_path / "run [1].parquet")
    result = read(path, **options)
    assert result.times == ["2024-03-01T10:00:00"] * count
    assert result.cells["v"][-4:] == [0.1, None, "BAD", 2]
    assert [result.cells[name][0] for name in ("motor.on", "motor.^.*$", "state")] == [1, 3, "idle"]


def test_damaged_parquet(read):
    with pytest.raises(UserError, match="Cannot read"):
        read(b"PAR1" + bytes(100))
