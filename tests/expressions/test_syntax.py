from fractions import Fraction

import pytest

from swinggate.core.block import HEADER, POINTS
from swinggate.quality import ABSENT, BAD, CALCULATION_ERROR, OVER_RANGE, SILENT, SUSPECT, UNDER_RANGE
from swinggate_common.errors import UserError
from swinggate_sim.loading import load_plan
from tests.expressions.bench import compile_expression, evaluate


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1 + 0.2 = 0.3", 1),
        ("x + 0.2 == 0.3", 1),
        ("x / 3 * 3 == x", 1),
        ("floor(x / 3 * 30)", 1),
        ("x / 3", "0.033"),
        ("2^3^2", 512),
        ("-2^2", -4),
        ("(x * 1e9)^8 + 1 > 1e8^8", 1),
        ("x <> 0.1", 0),
        ("if(x > 0, 5, 6) + IF(x < 0, 10, 20)", 25),
        ("5 if(x > 1) else 6", 6),
        ("-7 % 3", 2),
        ("3 > 2 > 1", 1),
        ("0 < (6 & 3) < 5", 1),
        ("round(2.5) + round(x * 35)", 6),
        ("NOT(x) Or TRUE", 1),
        ("x and 7", 7),
        ("x in (1, 0.1) and x not in [2]", 1),
        ("inrange(0.1, x, 0.1)", 1),
        ("clamp(1, x, 2)", 1),
        ("(x * 60) & 0b100 | 0x10", 20),
        ("2 ^ (x * 100)", 1024),
        ("2 ^ (x * -30) == 1 / 8", 1),
        ("root(x * 80, 3) == 2 and log10(x) == -1 and sin(pi + x - 0.1) == 0", 1),
        ("sqrt(x) > 0.3162277660168379 and sqrt(x) < 0.316227766016838", 1),
        ("frac(-x - 2)", "-0.1"),
        ("x == 0.1 or 1 / 0", 1),
        ("if(x = 0.1, 'a ^ b = `c`', \"it's\")", "a ^ b = `c`"),
    ],
)
def test_meaning(text, expected):
    found = evaluate(text, x=0.1)
    assert found == (expected if isinstance(found, str) else Fraction(expected))


@pytest.mark.parametrize(
    "text",
    ["1 / (x - 0.1)", "x % 0", "sqrt(-x)", "log(x - 1)", "asin(x + 1)", "x & 1", "exp(x * 1e9)", "3 ^ (x * 1e9)"],
)
def test_no_answer_is_a_bad_value(text):
    assert evaluate(text, x=0.1) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.__class__", "not allowed"),
        ("(x).real", "no attributes"),
        ("'a'.upper()", "no attributes"),
        ("__import__('os')", "not allowed"),
        ("import os", "not allowed"),
        ("open('f')", "no function 'open'"),
        ("lambda: 1", "not allowed"),
        ("x[0]", "only numbers"),
        ("[x for x in y]", "not allowed"),
        ("9 ** 9 ** 9", "largest power"),
        ("((9 ^ 64) ^ 64) ^ 64", "bits"),
        ("((x ^ 64) ^ 64) ^ 64", "bits"),
        ("1 << 10 ** 9", "a shift"),
        ("1e999999999", "between 1e-30 and 1e30"),
        ("(" * 500 + "1" + ")" * 500, "nests"),
        ("-" * 1900 + "1", "nests"),
        ("1+" * 900 + "1", "nests"),
        ("x<" * 900 + "1", "chain"),
        ("1" * 5000, "longest expression"),
        ("", "cannot read"),
        ("Flow rate > 3", "backticks"),
        ("2x", "cannot read"),
        ("a && b", "Write `and`"),
        ("a > 1 & b < 2", "Join conditions"),
        ("a xor b", "`!=`"),
        ("a > 1,5", "with a point"),
        ("flor(x)", "floor"),
        ("clamp(x, 1)", "takes 3 arguments"),
        ("x + 'a'", "text can only"),
        ("if(x, 'a', 0)", "some results are text"),
        ("round(x, y)", "whole number"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(UserError, match=f"^expression: .*{message}"):
        compile_expression(text)


def test_names_are_as_written():
    compiled = compile_expression("plc.rpm + `Flow (l/s)` * größe - plc.rpm + `pi` + in.if")
    assert list(compiled.operands) == ["plc.rpm", "Flow (l/s)", "größe", "pi", "in.if"]


@pytest.mark.parametrize(
    ("text", "facts", "resolution", "rounded"),
    [
        ("x * 1.8 + 32", {}, "0.001", True),
        ("x * 1.8 + 32", {"low": -50_000, "high": 150_000}, "0.0001", False),
        ("floor(x / 10)", {}, "1", False),
        ("avg(x, y)", {}, "0.001", True),
        ("x * 1e-9", {"resolution": Fraction(1)}, "1e-9", False),
        ("x / 3e6", {"resolution": Fraction(1)}, "1e-7", True),
        ("x * x", {"low": 0, "high": 10**6}, "0.001", True),
    ],
)
def test_default_resolutions(text, facts, resolution, rounded):
    result = compile_expression(text, x=facts).result
    assert (result.resolution, result.rounded) == (Fraction(resolution), rounded)


def test_flags():
    compiled = compile_expression("a + b", "0.001")
    rows = compiled.rows([[1, 1]] * 5 + [[2**31 - 1, 1], [-(2**31), -1]])
    starts = range(HEADER + POINTS, len(rows), POINTS + 6)
    for at, flags in zip(
        starts, [(SUSPECT, 0), (0, BAD), (0, ABSENT), (ABSENT, ABSENT), (BAD | SILENT, 0)], strict=False
    ):
        rows[at + 1], rows[at + 3] = flags
    load_plan(compiled.source, {})["generated_0"](rows)
    failed = BAD | CALCULATION_ERROR
    assert [rows[at + 5] for at in starts] == [
        SUSPECT,
        failed,
        failed,
        ABSENT,
        0,
        failed | OVER_RANGE,
        failed | UNDER_RANGE,
    ]
