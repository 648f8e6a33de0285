import json
import math
import re

import pytest

from rigs.replays import NAN, batch_of, run
from swinggate import quality
from swinggate_common.errors import UserError
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_plan, write_files
from swinggate_host.release.files import release_files
from tests.routing.gateways import EXAMPLES, TANK, Live, plan_of
from tests.support.parity import assert_same_on_micropython

OWN = 'type = "plugin"\nname = "own"\nfile = "own.py"\n'
TEN = batch_of(range(0, 10_000, 1000), range(10), range(10))


def test_the_example_is_the_same_on_micropython_and_allocates_nothing(mpy32):
    levels = [round(2 + math.sin(at / 20), 3) + 3 * (at % 50 == 25) for at in range(400)]
    levels[300] = NAN
    batch = batch_of(range(0, 400_000, 1000), levels, [at // 30 % 2 for at in range(400)])
    gateway = load_gateway(EXAMPLES / "plugin.toml")
    result = assert_same_on_micropython(mpy32, lambda: run(gateway, tank=batch))
    assert max(filter(None, result.values("tank.level"))) <= 3
    assert result.values("starts.count") == [1, 2, 3, 4, 5, 6, 7]
    assert result.by_signal() == run(gateway, block_rows=3, tank=batch).by_signal()


def test_a_filter_changes_adds_and_drops(with_plugin):
    source = """
class Own(Plugin):
    def process(self, reading):
        reading["level"] *= self.options["gain"]
        reading["size"] = "large" if reading["flow"] > 2 else "small"
        return reading["flow"] % 2 == 0 and reading.time < 5
"""
    keys = 'options.gain = 0.5\npoints.size.kind = "text"'
    result = run(with_plugin(source, f"{TANK}[[filter]]\n{OWN}{keys}"), tank=TEN)
    assert result.values("tank.level") == [0, 1, 2]
    assert result.values("tank.size") == ["small", "small", "large"]
    assert result.counters("own") == {"dropped": 7}


def test_a_filter_drops_only_the_points_that_it_selects(with_plugin):
    source = "class Own(Plugin):\n def process(self, reading): return False"
    result = run(with_plugin(source, f'{TANK}[[filter]]\n{OWN}signals = "tank.level"'), tank=TEN)
    assert (result.values("tank.level"), len(result.values("tank.flow"))) == ([], 10)


def test_a_value_that_does_not_fit_is_flagged(with_plugin):
    source = """
class Own(Plugin):
    def process(self, reading):
        reading["level"] = [1e12, -10**30, float("inf"), None, 0.126][reading["flow"] % 5]
"""
    found = run(with_plugin(source, f"{TANK}[[filter]]\n{OWN}"), tank=TEN).points("tank.level")[:5]
    assert [each for _, _, each in found] == ["bad|over_range", "bad|under_range", "bad", "bad", "good"]
    assert found[-1][1] == 0.13


@pytest.mark.parametrize("block_rows", [1, 3, 64])
def test_a_filter_that_raises_spoils_only_what_it_missed(with_plugin, block_rows):
    source = """
class Own(Plugin):
    def process(self, reading):
        reading["level"] = 12 // (reading["flow"] - 4)
        return reading["flow"] != 2
"""
    result = run(with_plugin(source, f"{TANK}[[filter]]\n{OWN}"), block_rows, allow_errors=True, tank=TEN)
    assert result.values("tank.level") == [-3, -4, -12, None, None, 6, 4, 3, 2]
    own = result.adapter("own")
    assert (own.errors, own.skipped, own.processed, own.running) == (1, 2, 8, True)
    assert b"ZeroDivisionError" in own.error


@pytest.mark.parametrize("block_rows", [1, 64])
def test_an_action_that_raises_leaves_a_gap_and_starts_afresh(with_plugin, block_rows):
    source = """
class Own(Plugin):
    seen = 0
    def process(self, reading, result):
        self.seen += 1
        result["seen"] = self.seen
        if reading["flow"] == 3:
            reading["flow"] = 0
"""
    gateway = with_plugin(source, f"{TANK}[[action]]\n{OWN}points.seen = {{}}")
    result = run(gateway, block_rows, allow_errors=True, tank=TEN)
    assert result.values("own.seen") == [1, 2, 3, None, 1, 2, 3, 4, 5]
    assert result.values("tank.flow") == list(range(10))
    assert b"only a filter" in result.adapter("own").error


def test_an_action_can_hold_its_result_until_a_flush(with_plugin):
    source = """
class Own(Plugin):
    total = 0
    def process(self, reading, result):
        self.total += reading["flow"]
    def flush(self, result):
        result["total"] = self.total
"""
    result = run(with_plugin(source, f"{TANK}[[action]]\n{OWN}points.total = {{}}"), tank=TEN)
    assert result.points("own.total") == [(9000, 45, "good")]


FRAMES = """
class Own(Plugin):
    def process_frame(self, frame, index, result):
        if "b.x" in frame:
            result["sum"] = 100 * index + frame["a.x"] + 12 // frame["b.x"]
"""
TWO = f"""
[[input]]
type = "external"
each = [{{ name = "a" }}, {{ name = "b" }}]
points.x.resolution = 1
[[action]]
{OWN}frame_rate = 2
points.sum.resolution = 1
"""


def test_a_concentrating_action_gets_aligned_frames(with_plugin, mpy32):
    a, b = batch_of([0, 500, 1000], [1, 2, 3]), batch_of([10, 510], [12, 6], arrivals=[700, 800])
    result = assert_same_on_micropython(mpy32, lambda: run(with_plugin(FRAMES, TWO), a=a, b=b))
    assert result.points("own.sum") == [(0, 2, "good"), (500, 104, "good")]


def test_a_concentrating_action_that_raises_is_restarted(with_plugin):
    times = range(0, 10_000, 500)
    a, b = batch_of(times, [0] * 20), batch_of(times, [12] * 6 + [0] + [12] * 13)
    results = [run(with_plugin(FRAMES, TWO), rows, allow_errors=True, a=a, b=b) for rows in (1, 64)]
    assert results[0].by_signal() == results[1].by_signal()
    assert results[0].adapter("own").errors == 1
    assert results[0].values("own.sum").count(None) == 1
    assert results[0].times("own.sum")[-1] == 9500


OUTPUT = """
class Own(Plugin):
    busy = False
    def start(self):
        self.got = self.options.setdefault("got", [])
    def lost(self, count):
        self.got.append(("lost", count))
    def write(self, point):
        if self.busy:
            return False
        assert point.value != self.options.get("poison")
        self.got.append((point.signal, point.time, point.value))
"""


def test_an_output_runs_in_a_replay_through_a_short_queue(with_plugin):
    result = run(with_plugin(OUTPUT, f'{TANK}[[output]]\n{OWN}signals = "tank.level"\nqueue_points = 2'), tank=TEN)
    assert result.adapter("own").plugin.got == [("tank.level", at, at) for at in range(10)]
    assert result.values("tank.level") == list(range(10))


def test_a_busy_output_loses_the_oldest_and_is_told(with_plugin):
    live = Live(with_plugin(OUTPUT, f"{TANK}[[output]]\n{OWN}queue_points = 2"))
    live.adapter("own").plugin.busy = True
    for at in range(5):
        live.push(at, "tank", flow=at)
    live.adapter("own").plugin.busy = False
    live.step(5)
    assert live.adapter("own").plugin.got == [("lost", 1)] * 3 + [("tank.flow", 3, 3), ("tank.flow", 4, 4)]
    assert len(live.points) == 5


def test_an_output_that_raises_loses_that_point_alone(with_plugin):
    live = Live(with_plugin(OUTPUT, f"{TANK}[[output]]\n{OWN}options.poison = 1"))
    for at in range(6):
        live.push(at, "tank", flow=at)
    live.step(6)
    assert [point[-1] for point in live.adapter("own").plugin.got] == [0, 1, 2, 3, 4, 5]
    assert live.adapter("own").plugin.got[1] == ("lost", 1)


INPUT = """
class Own(Plugin):
    def start(self):
        self.options["starts"] += 1
        assert self.options["starts"] != 2
    def read(self, reading):
        reading["x"] = reading.time
        assert reading.time != 2
"""


def test_an_input_is_paced_and_retried_until_it_starts(with_plugin):
    live = Live(
        with_plugin(INPUT, f'[[input]]\n{OWN}period = "1s"\ntimeout = "1m"\npoints.x = {{}}\noptions.starts = 0')
    )
    for now in [*(half / 2 for half in range(14)), 7.5, 10.5, 10.5]:
        live.step(now)
    stopped, missed = quality.BAD | quality.STOPPED, quality.BAD | quality.MISSED
    assert [flags or value for _, _, value, flags in live.points] == [0, 1, stopped, 6.5, 7.5, missed, 10.5]
    assert (live.adapter("own").errors, live.adapter("own").counters[0]) == (2, 2)


COUNTER = """
class Count(Plugin):
    count = 0
    def read(self, reading):
        self.count += 1
        reading.set_steps("x", self.count)
class Sum(Plugin):
    total = 0
    def write(self, point):
        self.total += point.steps
"""
ON_A_PICO = """
import micropython, plan
from swinggate.boot import BoardHardware
gateway = plan.build(BoardHardware())
gateway.router.start()
def run(until):
    while gateway.clock.ms < until:
        gateway.step()
run(100)  # the console's first poll allocates
micropython.heap_lock()
run(500)
micropython.heap_unlock()
gateway.router.route()
for _ in range(50):
    for output in gateway.router.outputs:
        output.poll()
assert not any(adapter.errors for adapter in gateway.router.adapters)
print(gateway.router.outputs[1].plugin.total)
"""


def test_an_input_and_two_outputs_run_on_a_pico_with_the_heap_locked(with_plugin, pico, tmp_path):
    toml = f"""
        output = [{{ type = "text" }}, {{ type = "plugin", file = "own.py", class = "Sum" }}]
        [[input]]\n{OWN}class = "Count"\nperiod = "60ms"\npoints.x.resolution = 0.5"""
    write_files(release_files(make_plan(with_plugin(COUNTER, toml)), "armv6m", ON_A_PICO), tmp_path / "board")
    *lines, total = pico.run(ON_A_PICO, tmp_path / "board").splitlines()
    values = [json.loads(line)["value"] for line in lines]
    assert values[:4] == [0.5, 1, 1.5, 2]
    assert int(total) == 2 * sum(values)


@pytest.mark.parametrize("architecture", ["xtensawin", "rv32imc", "armv7m"])
def test_every_kind_compiles_for_boards(with_plugin, architecture):
    source = "class Own(Plugin):\n def read(): pass\n def process(): pass\n def write(): pass"
    roles = "".join(f'[[{role}]]\ntype = "plugin"\nfile = "own.py"\n' for role in ("filter", "action", "output"))
    checks = """filter = [{ type = "range", max = 1 }, { type = "flatline", duration = "1s" },
        { type = "shift", by = "1s" }, { type = "time", point = "flow", unit = "1s" }]"""
    plugins = compile_plan(make_plan(with_plugin(source, f"[[input]]\n{OWN}points.x = {{}}\n{roles}")), architecture)
    others = compile_plan(plan_of(f'{checks}{TANK}[[output]]\ntype = "text"'), architecture)
    assert sum(name.startswith("plugin_") for name in plugins) == 1
    assert "swinggate/outputs/spelling.mpy" in others


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("class Own(Plugin)", "", "own.py, line 2"),
        ("class Own: pass", "", "no class that derives"),
        ("class Own(Plugin): pass", "", "Own has no method 'process_frame' or 'process'"),
        ("class A(Plugin): pass\nclass B(A): pass", "", "action[own].class: missing. Choose from: 'A', 'B'"),
        ("class Own(Plugin): pass", 'class = "Owm"', "Did you mean 'Own'"),
        ("class Own(Plugin): pass", 'clas = "Own"', "Did you mean 'class'"),
        ("class Own(Plugin):\n def process(): pass", "frame_rate = 1", "frame_rate: this is for"),
        ("class Own(Plugin):\n def process(): pass", "options.x = nan", "options.x: NaN is not"),
    ],
)
def test_mistakes_are_found_without_running_the_file(with_plugin, source, keys, message):
    with pytest.raises(UserError, match=re.escape(message)):
        make_plan(with_plugin(f"{source}\nraise SystemExit", f"{TANK}[[action]]\n{OWN}{keys}"))
