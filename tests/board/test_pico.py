"""The real main.py and compiled firmware, on the emulated Pico."""

import subprocess
import sys
import time

import numpy as np
import pytest

from rigs.footprints import ACTIVATE, COUNTS, EXAMPLE, ROUNDS, sixteen_signals
from rigs.hosts import board_files, emulated, plan_of
from swinggate.outputs.protocol import EVERY_ADAPTER, FLUSH, START, STOP_ADAPTER
from swinggate_host.wire.frames import Health, Hello


def mpremote(board, *arguments):
    command = [sys.executable, "-m", "mpremote", "connect", board.port, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


def finished(host, seconds):
    host.wait_for(Health)
    host.run(seconds)
    host.order(FLUSH, EVERY_ADAPTER)
    host.run(0.3)
    health = host.health()
    assert health.adapters[0].counters == {"missed": 0} and not any(each.errors for each in health.adapters)
    return health


def test_the_example_holds_its_deviation(pico):
    with emulated(pico, board_files(plan_of(EXAMPLE)), counts=np.repeat(COUNTS, ROUNDS).tolist()) as host:
        finished(host, 1)
    ticks, values, flags = np.array(host.points()).T
    assert not flags.any() and not (ticks % 10).any()
    assert abs(np.interp(ticks[0] + 10 * np.arange(100), ticks, values) - COUNTS[:100]).max() <= 8


def test_dma_loses_no_conversion_as_its_count_runs_out(pico):
    points = "points = {a = {pin = 28}, b = {pin = 26}, c = {pin = 27}}"
    plan = plan_of(f'[[input]]\ntype = "adc"\nperiod = "500us"\noversample = 2\n{points}')
    script = ACTIVATE + "from swinggate.boot import DmaRing, run\nDmaRing.lap = 4096\nrun()"
    with emulated(pico, board_files(plan, script), script, COUNTS) as host:
        finished(host, 1)
    expected = np.resize(COUNTS, (2000, 2, 3)).mean(axis=1)
    for channel, place in enumerate((2, 0, 1)):
        ticks, values, _ = np.array(host.points(channel)).T
        assert set(np.diff(ticks)) == {1} and values[:2000].tolist() == expected[:, place].tolist()
    # Samples are numbered, not timed, so the count must agree with the clock.
    last = [frame for frame in host.frames if isinstance(frame, Health)][-1]
    assert 0 <= last.ticks - ticks[0] - last.adapters[0].processed + 1 <= 20


def test_dma_starts_again_after_a_stop(pico):
    plan = plan_of('[[input]]\ntype = "adc"\nperiod = "1ms"\npoints = {a = {pin = 26}, b = {pin = 27}}')
    with emulated(pico, board_files(plan), counts=range(1, 4096)) as host:
        host.wait_for(Health)
        for order in (STOP_ADAPTER, START):
            host.run(0.2)
            host.order(order, 0)
        finished(host, 0.2)
    first, second = (np.array(host.points(channel)) for channel in (0, 1))
    (gap,) = np.flatnonzero(first[:, 2])
    for run in (slice(gap), slice(gap + 1, len(second))):
        assert set(np.diff(first[run, 0])) == {1} and set(second[run, 1] - first[run, 1]) == {1}
    assert first[gap + 1, 1] > first[gap - 1, 1]


@pytest.mark.parametrize(("period", "milliseconds"), [("10ms", 2300), ("1ms", 1200)])
def test_the_adc_a_uart_and_the_link_allocate_nothing(pico, period, milliseconds):
    used, grown, host = sixteen_signals(pico, period, milliseconds)
    health = [frame for frame in host.frames if isinstance(frame, Health)][-1]
    print(f"{used} bytes of heap; the longest pass took {health.longest_pass_us} us")
    assert len(host.hello.description.channels) == 17 and len(host.points(5)) > 2
    assert health.adapters[0].counters == {"missed": 0} and not any(each.errors for each in health.adapters)
    assert grown == 0


def test_sixteen_signals_and_a_spool_fit_92_kb(pico):
    assert sixteen_signals(pico, "1ms", 1200)[0] <= 92 * 1024


def test_a_host_that_stops_reading_costs_no_samples(pico):
    link = '[[output]]\ntype = "link"\nacks = false\nqueue = "2KB"\nhealth_interval = "1s"'
    plan = plan_of('[[input]]\ntype = "adc"\nperiod = "100us"\npoints.a = {pin = 26}\n' + link)
    noise = np.random.default_rng(3).integers(0, 4096, 5003).tolist()
    with emulated(pico, board_files(plan), counts=noise) as host:
        host.wait_for(Health)
        end = host.board.seconds + 2
        while host.board.seconds < end:
            time.sleep(0.05)
        while (health := host.wait_for(Health)).ticks < 20000:
            pass
    assert health.dropped_frames and health.adapters[0].counters == {"missed": 0}


def test_an_interrupt_ends_in_a_reset_unless_mpremote_sent_it(pico, tmp_path):
    files = board_files(plan_of(EXAMPLE), "UNATTENDED_S")
    files["main.py"] = files["main.py"].replace(
        b"import run", b"import run; sys.modules['swinggate.boot'].UNATTENDED_S = 2"
    )
    with emulated(pico, files) as host:
        first = host.wait_for(Hello)
        host.send(b"\x03\r")
        assert host.wait_for(Hello).boot != first.boot and b"swinggate: interrupted" in host.received
        host.port.close()
        boots = host.board.boots
        (tmp_path / "note").write_text("kept")
        mpremote(host.board, "cp", str(tmp_path / "note"), ":note")
        past_the_watchdog = "import time; time.sleep(8.5); print(open('note').read())"
        assert mpremote(host.board, "exec", past_the_watchdog).strip() == "kept"
        assert "main.py" in mpremote(host.board, "ls") and host.board.boots == boots


EVERY_ADAPTER_TYPE = """
input = [
    { type = "adc", period = "50ms", points = { a = {pin = 26}, b = {pin = 27}, c = {pin = 28} } },
    { type = "text", rx = 1, points = { millis = {}, on = {kind = "boolean"}, n = {unsigned = true, resolution = 1} } },
]
filter = [
    { type = "time", point = "text.millis", unit = "1ms" },
    { type = "shift", signals = "text", by = "-5ms" },
    { type = "scale", signals = "adc.b", scale = 0.5, offset = 1 },
    { type = "range", signals = "adc.a", max = 4000 },
    { type = "flatline", signals = "adc.a", duration = "1s" },
    { type = "compute", asset = "adc", point = "wave", expression = "sin(a) + log(b + 1) + sqrt(c)" },
    { type = "label", asset = "adc", point = "state", rules = { high = "a > 2000 and text.on" } },
    { type = "drop", asset = "adc", expression = "c < 0" },
]
action = [
    { type = "inventory", asset = "adc", data_set = "state", weight = "time", flush_interval = "500ms" },
    { type = "statistics", signals = "adc.a", window = "200ms" },
    { type = "calculation", points = { sum = "adc.a + adc.b" } },
    { type = "door", signals = "adc.a", deviation = 9, door = "fitted", carry = "b" },
    { type = "door", signals = "adc.c", deviation = 9, door = "classic" },
]
output = [
    { type = "link", queue = "4KB", overflow = "widen" },
    { type = "text", port = "uart", tx = 4, signals = "inventory" },
]
"""


def test_a_trimmed_release_runs_and_restarts_every_kind_of_adapter(pico):
    """A release lacks the code that its plan seems not to need, and boot frees more."""
    lines = "".join(f"\n{at},true,{4_000_000_000 + at}" for at in range(50))
    with emulated(pico, board_files(plan_of(EVERY_ADAPTER_TYPE)), counts=COUNTS, uart=lines.encode()) as host:
        host.wait_for(Health)
        for order in (STOP_ADAPTER, START, FLUSH):
            host.run(0.8)
            host.order(order, EVERY_ADAPTER)
        host.run(0.3)
        health = host.health()
    assert [each.error for each in health.adapters if each.errors or not each.running] == []
    channels = [channel.name for channel in host.hello.description.channels]
    assert [name for number, name in enumerate(channels) if not host.points(number)] == []
    assert host.points(channels.index("text.n"))[0][1] + 2**31 >= 4_000_000_000
