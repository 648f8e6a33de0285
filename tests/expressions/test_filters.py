import random

import pytest

from rigs.replays import NAN, batch_of, gateway_of, run
from swinggate_common.errors import UserError
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_plan
from tests.support.parity import assert_same_on_micropython

TANK = """
[[input]]
type = "external"
name = "tank"
points = { a = {}, b = {} }
"""
PUMP = """
[[input]]
type = "external"
name = "plc"
period = "1s"
points = { rpm = {}, mode = { kind = "text" } }

[[input]]
type = "external"
name = "vibration"
points = { x = {} }
"""
LABEL = """
[[filter]]
type = "label"
asset = "vibration"
point = "state"
rules = { service = "mode == 'manual'", idle = "plc.rpm < 10", operating = "rpm > 1000", any = "rpm > 900" }
"""


def tank(table, a, b=None, role="filter"):
    return run(f"{TANK}[[{role}]]\n{table}", tank=batch_of(range(len(a)), a, b or [0] * len(a)))


def labels(keys, speeds, times, modes=None):
    plc = batch_of(list(speeds), list(speeds.values()), modes or ["auto"] * len(speeds))
    return run(PUMP + LABEL + keys, plc=plc, vibration=batch_of(times, [1] * len(times))).values("vibration.state")


def test_compute_adds_a_point_that_later_filters_can_use():
    each = '[{ point = "ratio", expression = "a / b" }, { point = "high", expression = "if(ratio > 1, \'y\', \'n\')" }]'
    result = tank(f'type = "compute"\neach = {each}', [1, 9, 1, NAN, None], [3, 2, 0, 1, None])
    assert result.values("tank.ratio") == [0.333, 4.5, None, None]
    assert result.values("tank.high") == ["n", "y", None, None]


def test_compute_can_hold_points_that_come_one_at_a_time():
    table = 'type = "compute"\npoint = "sum"\nexpression = "a + b"\nhold = true'
    result = tank(table, [1, None, None, 5], [None, 2, None, None])
    assert [point[:2] for point in result.points("tank.sum")] == [(0, None), (1, 3), (3, 7)]


def test_drop_counts_and_keeps_what_it_cannot_judge():
    result = tank('type = "drop"\nexpression = "a < 0"', [-1, 1, -2, NAN, -3, 2], [1, 2, 3, 4, 5, 6])
    assert result.values("tank.b") == [2, 4, 6]
    assert result.counters("drop") == {"dropped": 3}
    assert set(result.by_signal()) == {"tank.a", "tank.b"}


def test_drop_by_another_asset():
    table = '[[filter]]\ntype = "drop"\nasset = "vibration"\nexpression = "plc.rpm < 10"'
    plc = batch_of([10, 30], [0, 500], ["auto"] * 2)
    result = run(PUMP + table, plc=plc, vibration=batch_of([0, 10, 20, 30], [1, 2, 3, 4]))
    assert result.values("vibration.x") == [1, 4]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("scale = 1.8\noffset = 32", [-40, 98.6]),
        ("scale = 0.001", [-0.04, 0.037]),
        ("scale = -0.123456789\nresolution = 0.01", [4.94, -4.57]),
        ("scale = 1e5\nresolution = 0.001", [None, None]),
    ],
)
def test_scale(keys, expected):
    result = tank(f'type = "scale"\nsignals = "tank.a"\nunit = "F"\n{keys}', [-40, 37, None, NAN], [1, 2, 3, 4])
    assert result.values("tank.a") == [*expected, None]
    assert result.values("tank.b") == [1, 2, 3, 4]
    assert result.simulation.plan.builder.signals[0].unit == "F"


def test_filters_see_values_as_the_ones_before_left_them():
    table = 'type = "drop"\nexpression = "a > 5"\n[[filter]]\ntype = "scale"\nscale = 1000\n'
    assert tank(f'{table}[[filter]]\ntype = "drop"\nexpression = "a < 2000"', [1, 3, 9]).values("tank.a") == [3000]


def test_the_first_true_rule_wins_and_the_default_fills_in():
    speeds = {0: 0, 1000: 500, 2000: 1500, 3000: 1500}
    found = labels('default = "between"', speeds, [500, 1500, 2500, 3500], ["auto"] * 3 + ["manual"])
    assert found == ["idle", "between", "operating", "service"]


def test_keep_previous():
    speeds = {0: 500, 1000: 0, 2000: 500, 3000: NAN, 4000: 500}
    assert labels("keep_previous = true", speeds, range(500, 5000, 1000)) == ["unknown", "idle", "idle", None, "idle"]


@pytest.mark.parametrize(("keys", "last_fresh"), [("", 3100), ('max_age = "10d"', 864_000_100)])
def test_a_label_is_missing_before_its_inputs_and_once_they_are_stale(keys, last_fresh):
    assert labels(keys, {100: 0}, [99, 100, last_fresh, last_fresh + 1]) == [None, "idle", "idle", None]


def test_a_gap_in_an_input_ends_its_latest_value():
    toml = PUMP.replace('period = "1s"', 'timeout = "2s"') + LABEL
    result = run(toml, plc=batch_of([0], [0], ["auto"]), vibration=batch_of([1000, 2500], [1, 1]))
    assert result.values("vibration.state") == ["idle", None]


def test_an_input_that_can_never_go_stale_gets_a_warning():
    plan = make_plan(gateway_of(PUMP.replace('period = "1s"', "") + LABEL))
    assert "never goes stale" in plan.builder.warnings[0]


@pytest.mark.parametrize(
    ("expression", "counts"),
    [
        ("a > 10", {"false": 1, "true": 2}),
        ("floor(a / 10)", {"0": 1, "1": 2}),
        ("a / 2", {"1.5": 1, "6": 1, "9.5": 1}),
        ("if(a > 15, 'high', 'Total')", {"\\Total": 2, "high": 1}),
    ],
)
def test_inventory_by_expression(expression, counts):
    result = tank(f'type = "inventory"\nasset = "tank"\nexpression = "{expression}"', [3, 12, NAN, 19], role="action")
    assert result.reports() == [{"Total": 4, "(missing)": 1} | counts]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LABEL.replace("rpm > 1000", "rmp > 1000"), r"rules\.operating: no signal matches 'rmp'"),
        (LABEL.replace("rpm > 1000", "mode > 1000"), r"rules\.operating: text can only"),
        (LABEL.replace('"state"', '"x"'), "already has a point 'x'"),
        ('[[filter]]\ntype = "drop"\nexpression = "x > rpm"', "asset: missing"),
        ('[[filter]]\ntype = "scale"\nscale = 0', "scale: 0 would"),
        ('[[action]]\ntype = "inventory"\nasset = "vibration"\nexpression = "plc.rpm"', "`compute` or `label`"),
    ],
)
def test_mistakes(table, message):
    with pytest.raises(UserError, match=message):
        make_plan(gateway_of(PUMP + table))


WHOLE = f"""{PUMP}{LABEL}keep_previous = true
[[filter]]
type = "scale"
signals = "vibration.x"
scale = 9.80665
offset = -0.2
[[filter]]
type = "compute"
asset = "vibration"
point = "relative"
expression = "x * 1000 / plc.rpm"
[[filter]]
type = "drop"
expression = "abs(x) > 30"
[[action]]
type = "inventory"
asset = "vibration"
expression = "state if x > 0 else 'negative'"
flush_size = 50
"""


def whole_replay(block_rows):
    chance = random.Random(3)
    speeds = [chance.choice([0, 5, 500, 950, 1500, NAN, None]) for _ in range(30)]
    plc = batch_of(range(0, 45000, 1500), speeds, [chance.choice(["auto"] * 5 + ["manual"]) for _ in speeds])
    vibration = batch_of(range(0, 50000, 100), [round(chance.gauss(0, 2), 3) for _ in range(500)])
    return run(WHOLE, block_rows, plc=plc, vibration=vibration)


def test_results_do_not_depend_on_the_block_size():
    first, *others = (whole_replay(block_rows) for block_rows in (1, 7, 64))
    assert len(set(first.values("vibration.state"))) >= 5
    assert all(other.by_signal() == first.by_signal() for other in others)


def test_micropython_writes_the_same_frames_without_the_heap(mpy32):
    assert_same_on_micropython(mpy32, lambda: whole_replay(16))


@pytest.mark.parametrize("architecture", ["armv7m", "xtensawin", "rv32imc"])
def test_it_compiles_for_every_chip(architecture):
    assert "swinggate/filters/latest.mpy" in compile_plan(make_plan(gateway_of(WHOLE)), architecture)
