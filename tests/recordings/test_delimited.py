import argparse
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swinggate_common.errors import UserError
from swinggate_host.commands.recording_flags import add_recording_flags, read_options
from swinggate_sim.recordings import ReadOptions

HEADER = "time,temp °C,state\n"
ROWS = "2024-03-01T10:00:00,1234.5,idle\n2024-03-01T10:00:01,-2.25,Störung\n2024-03-01T10:00:02,3,idle\n"
CLEAN = HEADER + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": '# time "temp °C" state\n' + ROWS.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",idle", ', "idle"'),
    "decimal comma": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "units in cells": CLEAN.replace("5,", "5 °C,").replace(",3,", ",3 °C,"),
    "sep line": "sep=;\n" + GERMAN,
    "titles": "Pump 3\nExported,2024-03-02 08:00\nInterval,1\n\n" + CLEAN,
    "dated title": "2024-03-02,Pump report\n" + CLEAN,
    "toa5": '"TOA5","site","CR1000","1","os","prog","2","table"\n' + HEADER + '"TS","C",""\n"","Avg","Smp"\n' + ROWS,
    "comments": "# by logger 7, v2, rev 1, x\n" + CLEAN + "# stopped, by hand, at 10, ok\n",
    "blank rows": CLEAN.replace("idle\n", "idle\n,,\n  \n\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "joined files": HEADER + ROWS.replace("idle\n", "idle\n\ufeff" + HEADER, 1),
    "nul tail": CLEAN + "\0" * 50,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("way", SAVED)
def test_reads_like_the_clean_file(read, way):
    result = read(SAVED[way])
    assert result.times == ["2024-03-01T10:00:00", "2024-03-01T10:00:01", "2024-03-01T10:00:02"]
    assert result.cells == {"temp °C": [1234.5, -2.25, 3], "state": ["idle", "Störung", "idle"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_block_boundaries_change_nothing(read, small_blocks, encoding, end):
    notes = ["plain" if row < 50 else ["größer", 'two\nlines, "quoted"'][row % 2] for row in range(300)]
    rows = [f'{row},{row / 4},"' + note.replace('"', '""') + '"\n' for row, note in enumerate(notes)]
    result = read(("t_ms,value,note\n" + "".join(rows)).replace("\n", end).encode(encoding))
    assert result.nanoseconds == [row * 10**6 for row in range(300)]
    assert result.cells == {"value": [row / 4 for row in range(300)], "note": notes}
    progress = [batch.progress for batch in result.batches]
    assert progress == sorted(progress) and len(progress) > 5 and progress[-1] > 0.9


def test_a_stray_quote_is_text(read):
    assert read('t,pipe\n0,3" steel\n1,none\n2,4" steel\n').cells == {"pipe": ['3" steel', "none", '4" steel']}


def test_other_scripts_need_their_encoding(read):
    content = "t,Давление\n0,1\n".encode("cp1251")
    with pytest.raises(UserError, match="--encoding"):
        read(content)
    assert read(content, encoding="cp1251").cells == {"Давление": [1]}


def test_blank_is_absent_and_text_is_bad(read):
    cells = read("t,v\n0,Bad\n1,\n2, \n3,NaN\n4,-inf\n5,UNAVAILABLE\n6,oops\n7, 1.5\n8\n9,2\n").cells["v"]
    assert cells == ["BAD", None, None, "BAD", "BAD", "BAD", "BAD", 1.5, None, 2]


@pytest.mark.parametrize("opening", ["", "Bad", "warming up"])
def test_numbers_may_start_far_down(read, small_blocks, opening):
    rows = [f"{row};{opening if row < 200 else '1,5'}\n" for row in range(210)]
    assert read("t;v\n" + "".join(rows) + "210;Fault\n").cells["v"][199:] == [
        "BAD" if opening else None,
        *[1.5] * 10,
        "BAD",
    ]


def test_kinds_and_forcing_them(read):
    content = "index,t,on,mode,code,count\n0,0,TRUE,UNAVAILABLE,1,0\n1,5,false,run,2,1\n2,9,?,7,x,2\n3,12,,idle,1,3\n"
    result = read(content)
    assert [(column.kind, column.is_row_number) for column in result.recording.columns] == [
        ("number", True), ("boolean", False), ("text", False), ("number", False), ("number", False),
    ]  # fmt: skip
    assert result.cells["on"] == [1, 0, "BAD", None]
    forced = read(content, only=lambda r: [replace(r.find("mode"), kind="number"), replace(r.find(5), kind="text")])
    assert forced.cells == {"mode": ["BAD", "BAD", 7, "BAD"], "code": ["1", "2", "x", "1"]}


def test_a_comma_before_three_digits(read):
    tabs = "t\tv\n0\t1,234\n1\t2,500\n"
    with pytest.raises(UserError, match=r"line 2.*'1,234'.*--decimal"):
        read(tabs)
    assert read(tabs, decimal="point").cells["v"] == [1234, 2500]
    assert read(tabs, decimal="comma").cells["v"] == read(tabs.replace("\t", ";")).cells["v"] == [1.234, 2.5]
    assert read(tabs + "2\t0,125\n").cells["v"] == [1.234, 2.5, 0.125]


def test_finding_columns(read):
    recording = read("t,Flow (l/s), Temp [C],Temp [F],2,x,x\n0,1,2,3,4,5,6\n").recording
    positions = [recording.find(name).position for name in ("flow", " FLOW  (l/s)", "temp [c]", "2", 2, "4", "x_7")]
    assert positions == [2, 2, 3, 5, 2, 4, 7]
    for name, message in [
        ("flo (l/s)", "csv has no column.*Did you mean 'Flow"),
        ("temp", "could be"),
        ("t", "its time"),
    ]:
        with pytest.raises(UserError, match=message):
            recording.find(name)


REFUSED = {
    "no rows": ["", "time,value\n", "just some words\n"],
    "line 3: more fields": ["t,v\n0,1\n1,2,5\n"],
    "line 2: more fields": ["time,v\n2024-03-01 10:00,1,5\n2024-03-01 10:01,2,5\n"],
    "line 3: a quote": ['t,v\n0,a\n1,"b\n2,c\n'],
    "line 2: cannot read 'x'": ["t,v\nx,1\n1,2\n2,3\n"],
    "line 5: the time is missing": ['t,v\n0,"a\nb"\n\n,c\n'],
    "line 3: cannot read '####'": ["t,v\n0,1\n####,2\n3,4\n"],
    "line 2: longer than the limit": ["t,v\n0," + "9" * 2**21 + "\n"],
    "more than 4096 columns": ["t" + ",v" * 5000 + "\n0" + ",1" * 5000 + "\n"],
    "workbook": [b"PK\3\4 and so on"],
    "--time": ["a,b\n5,1\n3,2\n", ",v\n0,5\n1,3\n2,4\n"],
}


@pytest.mark.parametrize(
    "message, content",
    [pytest.param(message, content, id=message) for message, contents in REFUSED.items() for content in contents],
)
def test_refusals_name_the_cause(read, message, content):
    with pytest.raises(UserError, match=message):
        read(content)


def test_line_numbers_hold_far_down(read, small_blocks):
    with pytest.raises(UserError, match="line 603: cannot read 'Total'"):
        read("Title\nt,v\n" + "".join(f"{row},1\n\n" for row in range(300)) + "Total,300\n301,1\n")


def test_a_missing_file_or_a_folder(read, tmp_path):
    for path, message in [(tmp_path / "*.csv", "Cannot read"), (tmp_path, "folder")]:
        with pytest.raises(UserError, match=message):
            read(path)


@settings(max_examples=150)
@given(st.sampled_from([CLEAN, GERMAN, "t,v\n0,1\n1,2\n", '{"t":1,"v":2}\n{"t":2,"v":{"a":3}}\n']), st.data())
def test_damage_gives_rows_or_a_message(read, content, data):
    at = data.draw(st.integers(0, len(content)))
    damaged = (
        content[:at] + data.draw(st.text('",;\n\0 9-:{}e#', max_size=3)) + content[at + data.draw(st.integers(0, 9)) :]
    )
    try:
        result = read(damaged)
    except UserError as error:
        assert "log [1].csv" in str(error)
    else:
        assert all(len(cells) == len(result.nanoseconds) for cells in result.cells.values())


def test_flags_become_options():
    parser = argparse.ArgumentParser()
    add_recording_flags(parser)
    assert "%d.%m.%Y" in parser.format_help()
    assert read_options(parser.parse_args([])) == ReadOptions()
    arguments = parser.parse_args(["--time", "2", "--month-first", "--timezone=-05:00", "--wide-form"])
    assert read_options(arguments) == ReadOptions(time="2", day_first=False, timezone="-05:00", wide=True)


def test_flags_load_no_heavy_library():
    code = "import sys, swinggate_host.commands.recording_flags; print({'numpy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
