from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from swinggate_common.errors import UserError


def table(*times, heading="time"):
    return f"{heading}\tv\n" + "".join(f"{time}\t1\n" for time in times)


SPELLINGS = [
    "2024-03-14T15:04:05Z", "2024-03-14 15:04:05", "2024/3/14 15:04:05", "2024-03-14T20:34:05+05:30",
    "2024-03-14 10:04:05-0500", "2024-03-14 16:04:05+01", "2024-03-14 16:04:05 CET", "2024-03-14 15:04:05 +0000 UTC",
    "14.03.2024 15:04:05", "14.03.24 15:04:05", "3/14/2024 3:04:05 PM", "3/14/2024, 3:04:05\u202fpm",
    "14-Mar-24 15:04:05",
    "14 March 2024 15:04:05", "Mar 14, 2024 3:04:05 PM", "Thu, 14 Mar 2024 15:04:05 GMT", "Thu Mar 14 15:04:05 2024",
    "14MAR2024:15:04:05", "20240314T150405Z", "20240314150405", "2024-03-14_15.04.05", "1710428645", "1710428645000",
    "1710428645000000", "1710428645000000000", "1.710428645e9", "1710428645,0", " 2024-03-14 15:04:05 ",
]  # fmt: skip


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_usual_spellings(read, spelling):
    assert read(table(spelling, spelling)).times == ["2024-03-14T15:04:05"] * 2


def test_spellings_may_change_from_row_to_row(read):
    ends = ["", " 10:00", " 10:00:01.5", " 10:00:01,25", " 10:00:01.123456789", "T12:00:02.123+02:00", " 24:00:00"]
    assert [time[8:] for time in read(table(*(f"2024-03-14{end}" for end in ends))).times] == [
        "14T00:00:00", "14T10:00:00", "14T10:00:01.5", "14T10:00:01.25", "14T10:00:01.123456789", "14T10:00:02.123",
        "15T00:00:00",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "heading, time, options, nanoseconds",
    [
        ("time", "1506219709891666633", {}, 1506219709891666633),
        ("time", "1700000000.123456789", {}, 1700000000123456789),
        ("Time (sec)", "5.989001860618591309e+02", {}, 598900186062),
        ("t_ms", "1500.5", {}, 1500500000),
        ("time [µs]", "7", {}, 7000),
        ("t_ms", "1.234.567", {}, 1234567 * 10**6),
        ("t_ms", "1,000", {"decimal": "point"}, 10**9),
        ("time", "250 ms", {}, 250 * 10**6),
        ("t", "-1e-6", {}, -1000),
        ("millis", "7", {}, 7000000),
        ("Time (min)", "1.5", {}, 90 * 10**9),
        ("time", "86400000", {}, 86400000 * 10**9),
        ("t_ms", "-2", {"time_unit": "us"}, -2000),
        ("t", "1", {"start": "1970-01-02 01:00", "timezone": "Europe/Berlin"}, 86401 * 10**9),
        ("date", "45352.4166666667", {}, 1709287200 * 10**9),
        ("time", "45352.4166666667", {"time_unit": "excel"}, 1709287200 * 10**9),
    ],
)
def test_numeric_times_are_exact(read, heading, time, options, nanoseconds):
    assert read(table(time, heading=heading), **options).nanoseconds == [nanoseconds]


def test_order_and_repeats_are_kept(read):
    assert read(table(5, 5, 9, 2, heading="t_ns")).nanoseconds == [5, 5, 9, 2]


def test_day_or_month_first(read, small_blocks):
    unsure = ["02/02/2024 10:00", *["01/02/2024 10:00"] * 100]
    assert read(table(*unsure, "13/02/2024 10:00")).times[1] == "2024-02-01T10:00:00"
    assert read(table(*unsure, "01/13/2024 10:00")).times[1] == "2024-01-02T10:00:00"
    assert read(table(*unsure), day_first=False).times[1] == "2024-01-02T10:00:00"
    assert read(table(*unsure, heading="Time (dd/mm/yyyy)")).times[1] == "2024-02-01T10:00:00"
    with pytest.raises(UserError, match=r"line 3: '01/02/2024 10:00'.*--day-first or --month-first"):
        read(table(*unsure))
    with pytest.raises(UserError, match="line 3: cannot read '01/13/2024'"):
        read(table("13/01/2024", "01/13/2024"))


@pytest.mark.parametrize(
    "dates, options",
    [
        (["14/03/24", "15/03/24"], {}),
        (["14-03-24", "15-03-24"], {}),
        (["14.03.24"], {}),
        (["03/14/24"], {}),
        (["14/03/24"], {"day_first": True}),
        (["24/03/14"], {"time_format": "%y/%m/%d"}),
    ],
)
def test_a_two_digit_year_is_placed_by_the_file_or_a_flag(read, dates, options):
    assert read(table(*dates), **options).times[0] == "2024-03-14T00:00:00"


@pytest.mark.parametrize("time", [None, "Date", "time", "Date+Time"])
def test_separate_date_and_time(read, time):
    result = read("Time;v;Date\n23:59:59,5;1;13.03.2024\n0:00:01;2;14.03.2024\n", time=time)
    assert (result.times, list(result.cells)) == (["2024-03-13T23:59:59.5", "2024-03-14T00:00:01"], ["v"])


def test_milliseconds_in_a_column_of_their_own(read):
    result = read("Date,Time,Millitm,v\n03/14/2024,10:00:00,25,1\n")
    assert (result.times, list(result.cells)) == (["2024-03-14T10:00:00.025"], ["v"])


def test_times_of_day_run_past_midnight(read):
    result = read(table("11:59:59 PM", "12:00:01 AM"), start="2024-03-13")
    assert result.times == ["2024-03-13T23:59:59", "2024-03-14T00:00:01"]


@pytest.mark.parametrize(
    "time, pattern",
    [
        ("2024|074|15h04m05.25", "%Y|%j|%Hh%Mm%S.%f"),
        ("24-03-14 16:04:05:25 +0100", "%y-%m-%d %H:%M:%S:%f %z"),
        ("Mar 14 15:04:05.25", "%b %d %H:%M:%S.%f"),
        ("150405.25", "%H%M%S.%f"),
    ],
)
def test_a_format_of_the_users(read, time, pattern):
    assert read(table(time, time), time_format=pattern, start="2024-03-14").times == ["2024-03-14T15:04:05.25"] * 2


def test_times_spread_over_columns(read):
    content = "year,month,day,hour,v\n2024,3,14,15,1\n"
    with pytest.raises(UserError, match="--time-format"):
        read(content)
    assert read(content, time="year+month+day+hour", time_format="%Y %m %d %H").times == ["2024-03-14T15:00:00"]


@pytest.mark.parametrize(
    "title, heading, options, hour, zone",
    [
        ("", "time", {}, "12:00", "UTC"),
        ("", "time", {"timezone": "america/new_york"}, "16:00", "America/New_York"),
        ("", "Date Time, GMT-08:00", {}, "20:00", "UTC-08:00"),
        ("", "Time (Europe/Berlin)", {}, "10:00", "Europe/Berlin"),
        ("", "Time (UTC+1)", {"timezone": "+05:30"}, "06:30", "UTC+05:30"),
        ("Time zone: Asia/Tokyo\n", "time", {}, "03:00", "Asia/Tokyo"),
    ],
)
def test_zones(read, title, heading, options, hour, zone):
    result = read(title + table("2024-07-01 12:00", heading=heading), **options)
    assert (result.times, result.recording.zone) == ([f"2024-07-01T{hour}:00"], zone)


@pytest.mark.parametrize("minutes", [1, 30, 60, -10, -60])
@pytest.mark.parametrize("tags", [["a"], ["a", "b"]])
def test_the_repeated_hour(read, small_blocks, minutes, tags):
    times = [datetime(2024, 10, 26, 20, tzinfo=UTC) + timedelta(minutes=n) for n in range(0, 600, abs(minutes))]
    times = times[:: 1 if minutes > 0 else -1]
    rows = [f"{time.astimezone(ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M},{tag},1\n" for time in times for tag in tags]
    result = read("time,tag,value\n" + "".join(rows), timezone="Europe/Berlin")
    assert result.times == [f"{time:%Y-%m-%dT%H:%M:%S}" for time in times for _ in tags]


def test_arrival_times(read):
    result = read("received_ms,t_ms,v\n9,1,5\n12,2,6\n", arrival="received_ms")
    assert (result.nanoseconds, list(result.cells)) == ([10**6, 2 * 10**6], ["v"])
    assert result.batches[0].arrivals.tolist() == [9 * 10**6, 12 * 10**6]


@pytest.mark.parametrize(
    "content, options, message",
    [
        (table("2024-03-31 01:30", "2024-03-31 02:30"), {"timezone": "Europe/Berlin"}, "line 3.*never happened"),
        (table("2024-03-01 10:00", "2024-02-30 10:00"), {}, "line 3: cannot read '2024-02-30 10:00'"),
        (table("2024-03-01 10:00", "9999-12-31 10:00"), {}, "line 3: cannot read '9999"),
        (table("2024-03-01 10:00 CST"), {}, "line 2.*--timezone"),
        (table("2024-03-01 10:00", heading="Time (IST)"), {}, "'IST'.*--timezone"),
        (table("2024-03-01 10:00"), {"timezone": "Europe/Berlim"}, "Did you mean 'Europe/Berlin'"),
        (table("2024-03-01 10:00"), {"time_format": "%d.%m.%Y"}, "line 2.*does not fit"),
        (table("23-11-01 10:00"), {}, "--time-format if the year is first"),
        (table(1, 1700000000000), {"time_unit": "s"}, "line 3.*--time-unit"),
        (table(0, "1,000"), {}, "line 3.*--decimal"),
        (table("24/03/01 10:00", "24/03/02 10:00"), {}, "--time-format if the year is first"),
        (table("24/03/14 10:00", "24/03/14 10:01"), {}, "day or its year first.*--day-first, or --time-format"),
        (table("24/03/31 23:59", "24/04/01 00:00"), {}, "--time-format if the year is first"),
        (table("24/12/31 23:59", "25/01/01 00:00"), {}, "--time-format if the year is first"),
        (table("12/12/24 10:00"), {}, "--time-format if the year is first"),
        (table("59:58", "59:59"), {}, "line 2.*--time-format"),
        ("Date;Time;v\n14.03.2024;10.11.12;1\n", {}, "several columns"),
        ("t1,a,t2,b\n2024-03-01 10:00,1,2024-03-01 11:00,2\n", {}, "a time column for each signal"),
        (table(1), {"start": "noon"}, "--start 'noon'"),
        (table("45352.4166666667"), {}, "--time-unit excel"),
    ],
)
def test_refusals_name_the_remedy(read, content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, **options)
