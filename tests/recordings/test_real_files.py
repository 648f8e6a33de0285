# ruff: noqa: E501
import pytest

# File, options, first time, last time, rows, and a column's value in one row.
FILES = [
    ("arduino_heater.txt", {}, "1970-01-01T00:00:00", "1970-01-01T00:09:58.900186062", 599, "Temperature 1", -1, 53.48),
    ("cnc_states_long_form.txt", {}, "2018-04-16T18:11:49.428042", "2018-05-10T15:50:06.406906", 12022, "pneu_cond", -1, "Unavailable"),
    ("hobo_mobile.csv", {}, "2018-05-03T03:08:23", "2018-05-13T09:23:23", 1001, "RH", -1, 97.22),
    ("hobo_u23.csv", {}, "2017-01-13T09:00:00", "2017-02-24T00:00:00", 1000, "Temp", -1, 32.193),
    ("machine_temperature_clock_step.csv", {}, "2013-12-02T21:15:00", "2014-01-14T19:20:00", 12374, "value", 0, 73.96732207),
    ("pmu_site_b90.csv", {}, "2017-09-24T02:21:49.8833333", "2017-09-24T02:21:51.224999991", 162, "C1-Mag", 0, 87.477783203125),
    ("pmu_site_fg.csv", {}, "2017-09-24T02:21:49.8833333", "2017-09-24T02:21:51.224999991", 162, "C1-Ang", 0, 48.498260498046875),
    ("pmu_site_fl.csv", {}, "2017-09-24T02:21:49.8833333", "2017-09-24T02:21:51.224999991", 162, "Voltage-Sag", -1, 0),
    ("pmu_voltage_sag.csv", {}, "2017-06-13T21:30:00", "2017-06-13T21:30:01.658333308", 200, "C1-Ang", 0, 357.3095703125),
    ("pulse_sensor_duplicate_times.csv", {}, "2016-11-24T13:58:58.081", "2016-11-24T14:00:02.232", 6454, "hr", 2, 352),
    ("shutdown_valve.csv", {}, "2020-10-10T00:00:04.765", "2020-12-26T19:38:01.738", 10713, "Shut-down valve", -1, 1),
    ("solar_inverter_de.csv", {}, "2023-10-31T23:00:00", "2023-11-01T22:50:00", 144, "kWh", 50, 46609.111),
    ("toa5_weather.dat", {}, "2015-11-11T00:00:00", "2015-11-11T22:30:00", 1351, "Temp_C_Avg", 0, 3.646),
    ("toa5_wind_mast.csv", {"day_first": True}, "2016-01-09T15:30:00", "2016-01-10T23:50:00", 188, "Spd80mN", 0, 8.37),
]  # fmt: skip


@pytest.mark.parametrize("name, options, first, last, rows, column, row, value", FILES, ids=[file[0] for file in FILES])
def test_file_reads_as_written(read, recordings, name, options, first, last, rows, column, row, value):
    result = read(recordings / "files" / name, **options)
    times = result.times
    assert (times[0], times[-1], len(times)) == (first, last, rows)
    assert result.cells[result.recording.find(column).name][row] == value


def test_every_file_is_listed(recordings):
    assert sorted(path.name for path in (recordings / "files").iterdir()) == [file[0] for file in FILES]


def test_machine_tags_are_logged_on_change(read, recordings):
    path = recordings / "files" / "cnc_states_long_form.txt"
    result = read(path, only=lambda recording: [recording.find("execution"), recording.find("Xabs")])
    assert all(column.on_change for column in result.recording.columns)
    states = [state for state in result.cells["execution"] if state]
    assert (len(states), states.count("ACTIVE"), states[0]) == (63, 20, "UNAVAILABLE")
    assert next(value for value in result.cells["Xabs"] if value is not None) == "BAD"
    assert len(result.nanoseconds) == 63 + 482


def test_logger_units_and_row_numbers(read, recordings):
    hobo = read(recordings / "files" / "hobo_u23.csv").recording
    assert (hobo.zone, hobo.find("temp").unit, hobo.find("#").is_row_number) == ("UTC-08:00", "°F", True)
    mast = read(recordings / "files" / "toa5_wind_mast.csv", day_first=True).recording
    assert [column.name for column in mast.columns if column.is_row_number] == ["RECORD"]
    assert (mast.find("Spd80mN").unit, mast.find("Site").kind) == ("Metres/Second", "text")
