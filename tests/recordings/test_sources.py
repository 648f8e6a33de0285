"""The same three readings, as terminals, web services and spreadsheets save them."""

import gzip
import json
from datetime import datetime
from fractions import Fraction

import pytest
import xlsxwriter

from swinggate_common.errors import UserError
from swinggate_sim.recordings.cached import CachedRecording
from tests.recordings.conftest import Read

TIMES = ["2024-03-01T10:00:00", "2024-03-01T10:00:01", "2024-03-01T10:00:02"]
EPOCHS = [1709287200, 1709287201, 1709287202]
VALUES = [20.5, -1.25, 22.75]
ROWS = list(zip(TIMES, EPOCHS, VALUES, strict=True))


def lines(pattern, head="", foot=""):
    texts = (
        pattern.format(t=time, e=epoch, v=value, n=number, weight=f"{'-' if value < 0 else ' '}  {abs(value)}")
        for number, (time, epoch, value) in enumerate(ROWS, 1)
    )
    return head + "\n".join(texts) + "\n" + foot


RECORDS = [{"date": time, "temp": value} for time, _, value in ROWS]
SAVED = {
    "arrow": (lines("{t} -> {v},40", "2024-03-01T09:59:59 -> temp,rh\n"), "temp"),
    "brackets": (lines("[{t}] temp: {v} *C", "Booting\n"), "temp"),
    "tab": (lines("{t}\t{v},40,1"), "field1"),
    "scale": (lines("[{t}] {weight} g"), "field1"),
    "dash": (lines("{t} - temp={v} rh=40"), "temp"),
    "epoch": (lines("{e} \x1b[32mtemp={v}\x1b[0m"), "temp"),
    "json lines in a log": (lines('{t} {{"air": {{"temp": {v}}}}}'), "air_temp"),
    "a table that looks like a log": (lines("{t}\t{v} V", "time\ttemp\n"), "temp"),
    "row names": (lines('"{n}","{t}",{v}', '"date","temp"\n'), "temp"),
    "totals": (lines("{t};{v}", "time;temp\n", "\nTotal;42\nExported on 2024-03-02, by Ann, at 8\n"), "temp"),
    "count": (lines("{t} | {v}", "time | temp\n", "(3 rows)\n"), "temp"),
    "tiers": (lines("{t},{v},1", ",A,A\n,temp,rh\n,Analog,Analog\nYYYY-MM-DD hh:mm,[C],[%]\n"), "temp"),
    "sections": (lines("{e},{v}", "".join(f"{n},5\n" for n in range(5)) + "[Data]\nstamp,temp\n"), "temp"),
    "gzip": (gzip.compress(lines("{t},{v}", "time,temp\n").encode()), "temp"),
    "wrapped": (json.dumps({"made": TIMES[0], "data": {"feeds": RECORDS}, "errors": []}, indent=1), "temp"),
    "pages": ("\n".join([json.dumps({"items": RECORDS[:2]}), json.dumps({"items": RECORDS[2:]})]), "temp"),
    "columns": (json.dumps({"hourly": {"time": TIMES, "temp": VALUES}}), "temp"),
    "named lists": (json.dumps([{"columns": ["time", "temp"], "values": [row[::2] for row in ROWS]}]), "temp"),
    "bare lists": (json.dumps([row[1:] for row in ROWS]), "value"),
    "keyed by time": (json.dumps({"temp": {1000 * epoch: value for _, epoch, value in ROWS}}), "temp"),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_readings_are_found(read, way):
    content, name = SAVED[way]
    result = read(content)
    assert (result.times, result.cells[name]) == (TIMES, VALUES)


def test_what_is_left_out_is_told(read):
    assert "footer from line 6 ('Total 42')" in read(SAVED["totals"][0]).recording.warnings[0]
    assert "first being line 4" in read(lines("[{t}] {v},40", foot=f"[{TIMES[2]}] 2\n")).recording.warnings[0]
    assert "no tag" in read("t,tag,value\n0,a,1\n1,,2\n2,a,3\n").recording.warnings[0]


def test_a_log_loses_no_row_for_its_first_value(read):
    result = read("b=1\na=2\nb=3\na=nan\nb=5\n", period=Fraction(1))
    assert result.cells == {"b": [1, None, 3, None, 5], "a": [None, 2, None, "BAD", None]}


def test_series_in_one_document(read):
    series = [{"metric": {"job": job}, "values": [row[1:] for row in ROWS]} for job in "ab"]
    assert read(json.dumps({"result": series})).cells == {"a": VALUES + [None] * 3, "b": [None] * 3 + VALUES}


def test_a_document_may_be_one_long_line(read):
    assert len(read(json.dumps([{"t": row, "v": 1} for row in range(70_000)])).nanoseconds) == 70_000


SECOND = Fraction(1)


@pytest.mark.parametrize(
    "content, message, options",
    [
        (json.dumps({"a": RECORDS[:2], "b": RECORDS}), "--records. Choose from: 'a', 'b'", {"records": "b"}),
        (json.dumps({"made": TIMES[0], "wave": VALUES}), "--records", {"records": "wave", "period": SECOND}),
        (lines("{v}"), "--period", {"period": SECOND}),
        (lines("temp:{v}", "=~=~= log of 2024.03.01 =~=~=\n"), "--period", {"period": SECOND}),
        (lines("{t},{v}", "time,temp\nMax,22.75\n"), "line 2: cannot read 'Max'", {"header_row": 1}),
        (lines("Mar  1 10:00:0{n} temp={v}"), "--time-format", {"time_format": "%b %d %H:%M:%S"}),
    ],
)
def test_a_flag_settles_it(read, content, message, options):
    with pytest.raises(UserError, match=message):
        read(content)
    result = read(content, **options)
    assert list(result.cells.values()) == [VALUES]
    assert result.nanoseconds[2] - result.nanoseconds[0] == 2 * 10**9


def test_a_stated_period(read):
    result = read(lines("\t{v}", "Samples\t3\nDelta_X\t0.5\n***End_of_Header***\nX_Value\ttemp\n"))
    assert (result.nanoseconds, result.cells["temp"]) == ([0, 5 * 10**8, 10**9], VALUES)


@pytest.mark.parametrize(
    "content, message",
    [
        (lines("[{t}] $SDDPT,{n}.5,0"), "NMEA sentences"),
        (lines("[{t}] all is well"), "hold no numbers"),
        (SAVED["gzip"][0][:-12], "cut short"),
        ("<?xml version='1.0'?><log/>", "XML"),
    ],
)
def test_an_unread_form_is_named(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize(
    "heading, cells, unit, values",
    [
        ("p", ["950 W", "1.05 kW", "2MW", "No data"], "W", [950, 1050, 2e6, "BAD"]),
        ("p (kWh)", ["1", "2", "900 Wh"], "kWh", [1, 2, 0.9]),
        ("p", ["1", "2", "1.2 kW"], "", [1, 2, "BAD"]),
        ("p", ["1 m2", "2 m2"], "m2", [1, 2]),
        ("p", ["101,102,101", "103,101,104"], "", ["101,102,101", "103,101,104"]),
        ("p", ["101,102,101", "101,102,950"], "", [101102101, 101102950]),
    ],
)
def test_prefixes_and_lists(read, heading, cells, unit, values):
    result = read(f"t,{heading}\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells)))
    assert (result.recording.columns[0].unit, result.cells[heading]) == (unit, values)


def test_missing_values_may_be_numbers_or_words(read):
    result = read("t;v;s\n0;-99,0;tbd\n1;tbd;on\n2;1,5;-99\n3;;off\n", missing=["-99", "tbd"])
    assert result.cells == {"v": ["BAD", "BAD", 1.5, None], "s": ["BAD", "on", "BAD", "off"]}


def workbook(path, *sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Site", 7])
        for name in sheets:
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "Pump report")
            sheet.write_row(3, 1, ["Time", name])
            for row, (time, _, value) in enumerate(ROWS, 4):
                sheet.write_row(row, 1, [datetime.fromisoformat(time), value])
            sheet.write_row(8, 1, ["Total", 42])
    return path


def test_workbooks(read, tmp_path):
    result = read(workbook(tmp_path / "one.xlsx", "flow"))
    assert (result.times, result.cells) == (TIMES, {"flow": VALUES})
    assert "row 9" in result.recording.warnings[0]
    path = workbook(tmp_path / "two.xlsx", "flow", "head")
    with pytest.raises(UserError, match=r"--sheet. Choose from: 'flow', 'head'"):
        read(path)
    assert read(path, sheet="HEAD").cells == read(path, sheet="3", header_row=4).cells == {"head": VALUES}


def test_a_formulas_error_is_a_bad_sample(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "errors.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["t", 0, 1, 2, 3, 4])
        sheet.write_column(0, 1, ["flow", 1.5, None, None, None, 2.5])
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")
        sheet.write_formula(3, 1, "=NA()", None, "#N/A")
    assert read(tmp_path / "errors.xlsx").cells == {"flow": [1.5, "BAD", "BAD", None, 2.5]}


@pytest.mark.parametrize("error", ["#DIV/0!", "#NAME?", "#N/A", "#NV", "####"])
def test_a_row_that_starts_with_an_error_is_no_comment(read, error):
    result = read(f"a,b\n1,5\n{error},6\n#Note: cleaned\n3,7\n4,8\n", period=SECOND)
    assert result.cells == {"a": [1, "BAD", 3, 4], "b": [5, 6, 7, 8]}


def test_a_cached_tag_comes_without_the_rows_of_the_others(read, small_blocks):
    recording = read("t,tag,value\n" + "".join(f"{n},{'abc'[n % 3]}x,{n}\n" for n in range(300))).recording
    cached, some = CachedRecording(recording), recording.columns[1:]
    list(cached.batches(recording.columns))
    again, direct = Read(cached, some), Read(recording, some)
    assert (again.nanoseconds, again.cells) == (direct.nanoseconds, direct.cells) and len(again.nanoseconds) == 200
