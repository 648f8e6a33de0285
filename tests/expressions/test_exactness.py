"""Random expressions against simpleeval over fractions, and the same kernels on MicroPython and numba."""

import ast
import math
import operator
import random
from array import array
from fractions import Fraction
from functools import cache
from unittest.mock import patch

import pytest
from simpleeval import DEFAULT_OPERATORS, SimpleEval

from swinggate.maths import two_words
from swinggate.maths.decades import MOST_DECADES
from swinggate_common.errors import UserError
from swinggate_host.model.parts import HIGHEST, LOWEST
from swinggate_host.release.compiler import compile_modules, write_files
from swinggate_sim.jit import accelerate_namespace
from swinggate_sim.loading import load_plan
from tests.expressions.bench import compile_expression

POINTS = [
    {},
    {},
    {"resolution": Fraction(1)},
    {"resolution": Fraction(1, 10), "low": -32768, "high": 32767},
    {"resolution": Fraction(1, 4), "low": 0, "high": 4095},
    {"resolution": Fraction(1, 100), "bias": 2**31},
    {"resolution": Fraction(5), "bias": 10**10},
    {"kind": "boolean"},
]
CONSTANTS = ["0", "1", "2", "3", "10", "0.1", "0.5", "1.8", "32", "1200.5", "0.000123", "1e9", "4294967296"]
FORMS = [
    *(f"({{}} {sign} {{}})" for sign in ["+", "-", "*", "/"] * 3 + ["//", "%", "and", "or"]),
    *(f"({{}} {sign} {{}})" for sign in ["<", "<=", ">", ">=", "==", "!="]),
    *(f"{function}({{}})" for function in ["abs", "floor", "ceil", "round", "trunc", "sgn"]),
    *["(-{})", "(not {})", "({} ** 2)", "({} ** 3)", "({} ** -1)", "({} < {} <= {})", "({} if {} else {})"],
    *["min({}, {})", "max({}, {}, {})", "clamp({}, {}, {})", "round({}, 1)", "avg({}, {})"],
    *["(floor({}) & 12)", "(floor({}) | floor({}))", "(floor({}) >> 3)"],
]
FUNCTIONS = {
    **{each.__name__: each for each in (abs, min, max, math.floor, math.ceil, math.trunc)},
    "round": lambda x, digits=0: round(Fraction(x), int(digits)),
    "sgn": lambda x: (x > 0) - (x < 0),
    "clamp": lambda least, x, most: max(least, min(x, most)),
    "avg": lambda *values: Fraction(sum(values), len(values)),
}
OPERATORS = DEFAULT_OPERATORS | {
    ast.Add: operator.add,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: Fraction(a) / b,
    ast.Pow: lambda a, b: Fraction(a) ** b,
    ast.RShift: lambda a, b: a >> int(b),
    ast.BitAnd: lambda a, b: int(a) & int(b),
}


def reference(text):
    evaluator = SimpleEval(OPERATORS, FUNCTIONS)
    evaluator.nodes[ast.Constant] = lambda node: Fraction(str(node.value))
    tree = evaluator.parse(text)

    def evaluate(names):
        evaluator.names = names
        try:
            return Fraction(evaluator.eval(text, tree))
        except ZeroDivisionError:
            return None

    return evaluate


def random_text(chance, depth):
    if not depth or chance.random() < 0.1:
        return chance.choice("abc") if chance.random() < 0.7 else chance.choice(CONSTANTS)
    form = chance.choice(FORMS)
    return form.format(*(random_text(chance, chance.randrange(depth)) for _ in range(form.count("{}"))))


def random_stored(chance, signal):
    near = chance.choice([0, 0, 0, -signal.bias, signal.low, signal.high, 2**30, -(2**30), 2**15])
    spread = 2 ** chance.choice([0, 1, 3, 10, 15, 16, 24, 31])
    return max(signal.low, min(signal.high, near + chance.randint(-spread, spread) * chance.choice([1, 1, 250])))


def cases(seeds, rows=40):
    return [case(seed, rows) for seed in seeds]


@cache  # each architecture gets the same ones
def case(seed, rows):
    chance = random.Random(seed)
    text = random_text(chance, 4)
    resolution = chance.choice([None, None, "0.01", "2.5"])
    compiled = compile_expression(text, resolution, **{name: dict(chance.choice(POINTS)) for name in "abc"})
    return text, compiled, [[random_stored(chance, s) for s in compiled.operands.values()] for _ in range(rows)]


def assert_agrees(text, compiled, stored):
    result, expected = compiled.result, reference(text)
    for row, found in zip(stored, compiled.run(stored), strict=True):
        true = expected(compiled.values(row))
        if true is not None:
            assert result.rounded or true % result.resolution == 0, text
            steps = math.floor(true / result.resolution + Fraction(1, 2))
            powers = [10**decades for decades in range(1 + MOST_DECADES * result.auto_range)]
            rounded = ((math.floor(Fraction(steps, power) + Fraction(1, 2)), power) for power in powers)
            fitting = (each * power for each, power in rounded if LOWEST <= each - result.bias <= HIGHEST)
            steps = next(fitting, None) if LOWEST * powers[-1] <= steps - result.bias <= HIGHEST * powers[-1] else None
            true = None if steps is None else steps * result.resolution
        assert found == true, (text, row)


def test_random_expressions_agree_with_simpleeval():
    for each in cases(range(600)):
        assert_agrees(*each)


def test_sums_of_products_and_their_roots_are_exact():
    chance = random.Random(4)
    for text in ["a * b - c * c", "a * b + c * 1234.567 > -3.3", "a * 0.123456 - b * 0.654321", "a * b / 7"] * 10:
        compiled = compile_expression(text, **{name: dict(chance.choice(POINTS)) for name in "abc"})
        assert_agrees(
            text, compiled, [[random_stored(chance, s) for s in compiled.operands.values()] for _ in range(99)]
        )
    for square in ["a", "a * a + b * b / 100", "a * b - 3", "a / b", "a / 3"] * 10:
        compiled = compile_expression(
            f"sqrt({square})", "0.001", **{name: dict(chance.choice(POINTS)) for name in "ab"}
        )
        stored = [[random_stored(chance, s) for s in compiled.operands.values()] for _ in range(99)]
        for row, found in zip(stored, compiled.run(stored), strict=True):
            true = reference(square)(compiled.values(row))
            steps = None if true is None or true < 0 else (math.isqrt(int(true * 4_000_000)) + 1) // 2
            fits = steps is not None and LOWEST <= steps - compiled.result.bias <= HIGHEST
            assert found == (Fraction(steps, 1000) if fits else None), (square, row)


def run_on(runtime, folder, jobs, locked=False, **options):
    """Runs each kernel on its rows from `.mpy` files, and checks that it leaves the same words as on CPython."""
    sources = {f"kernel{number}": compiled.source for number, (_, compiled, _) in enumerate(jobs)}
    write_files(compile_modules(sources, runtime.architecture), folder)
    for number, (_, compiled, stored) in enumerate(jobs):
        (folder / f"rows{number}").write_bytes(compiled.rows(stored))
    script = f"""
import micropython
from array import array
for number in range({len(jobs)}):
    kernel = __import__("kernel%d" % number).generated_0
    rows = array("i", open("rows%d" % number, "rb").read())
    if {locked}:
        micropython.heap_lock()
    kernel(rows)
    micropython.heap_unlock() if {locked} else None
    print(list(rows))
"""
    lines = runtime.run(script, folder, **options).splitlines()
    for line, (text, compiled, stored) in zip(lines, jobs, strict=True):
        rows = compiled.rows(stored)
        load_plan(compiled.source, {})["generated_0"](rows)
        assert array("i", ast.literal_eval(line)) == rows, text


def test_random_expressions_give_the_same_words_on_micropython(mpy32, tmp_path):
    run_on(mpy32, tmp_path, cases(range(1000, 1150)), heap="8m")


USUAL = [
    "rpm > 1200.5 and running",
    "a - b",
    "floor(x / 10)",
    "x * 1.8 + 32",
    "abs(x) > 3",
    "a * b > 1000",
    "volts * amps / 1000",
    "(a + b + c) / 3",
    "x % 7",
    "12.5 * sqrt(x)",
    "hypot(x, y, z)",
    "sqrt(x * x + y * y) > 9.81",
    "(v1 * i1 + v2 * i2 - v3 * i3) / 1000",
    "a * 0.123456 - b * 0.654321",
    "round(x, 1)",
    "clamp(0, x, 100)",
    "x & 4 if x == floor(x) else -1",
]


def test_usual_expressions_need_no_heap_and_no_warning(mpy32, tmp_path):
    chance = random.Random(1)
    jobs = []
    for text in USUAL:
        compiled = compile_expression(text)
        assert not compiled.builder.warnings, text
        jobs.append((text, compiled, [[chance.randint(-(2**24), 2**24) for _ in compiled.operands] for _ in range(50)]))
    counters = compile_expression("a - b + floor(a / 7)", **dict.fromkeys("ab", POINTS[5]))
    jobs.append(("counters", counters, [[LOWEST + 5, LOWEST + 10**8]]))
    jobs.append(("quotient", compile_expression("a / b"), [[16_000_000, -70_001], [5, 0]]))
    run_on(mpy32, tmp_path, jobs, locked=True)


def test_a_warning_follows_the_declared_ranges():
    def warns(text, high):
        return bool(compile_expression(text, **{name: {"low": 0, "high": high} for name in "abc"}).builder.warnings)

    assert warns("a * b * c > 5", 10**6)
    assert not warns("a * b * c > 5", 10**4)
    assert warns("sin(a)", 10)


FUNCTIONS_OF_FLOATS = {
    "sqrt(x)": math.sqrt,
    "0 + sqrt(x)": math.sqrt,
    "3 * sqrt(x) / 2": lambda x: 1.5 * math.sqrt(x),
    "exp(x / 10)": lambda x: math.exp(x / 10),
    "log(x)": math.log,
    "log10(x)": math.log10,
    "log(x, 7)": lambda x: math.log(x, 7),
    "sin(x)": math.sin,
    "cos(x)": math.cos,
    "tan(x)": math.tan,
    "asin(x)": math.asin,
    "acos(x)": math.acos,
    "atan(x)": math.atan,
    "atan2(x, -2)": lambda x: math.atan2(x, -2),
    "hypot(x, 3)": lambda x: math.hypot(x, 3),
    "x ^ 0.3": lambda x: math.pow(x, 0.3),
    "1.1 ^ x": lambda x: math.pow(1.1, x),
}
ARGUMENTS = [[each] for each in [0, 1, -1, 500, 1000, -1000, 2000, *range(-9000, 9000, 731)]]


@pytest.mark.parametrize("text", FUNCTIONS_OF_FLOATS)
def test_functions_are_right_to_twelve_decimals(text):
    for [stored] in ARGUMENTS:
        try:
            true = FUNCTIONS_OF_FLOATS[text](stored / 1000)
        except ValueError:
            assert compile_expression(text).run([[stored]]) == [None]
        else:
            assert abs(compile_expression(text, "0.000001").run([[stored]])[0] - true) <= 0.50001e-6
            assert compile_expression(f"abs({text} - {true:.15f}) < 6e-13").run([[stored]]) == [1]


def test_functions_give_the_same_words_on_micropython(mpy32, tmp_path):
    stored = [*ARGUMENTS, [HIGHEST], [LOWEST]]
    run_on(mpy32, tmp_path, [(text, compile_expression(text, "0.000001"), stored) for text in FUNCTIONS_OF_FLOATS])


def test_kernels_run_on_the_pico(pico, tmp_path):
    run_on(pico, tmp_path, cases(range(2000, 2008), rows=10))


@pytest.mark.parametrize("architecture", ["armv6m", "armv7m", "xtensawin", "rv32imc"])
def test_the_largest_expressions_compile_for_every_chip(architecture):
    sources = {f"kernel{number}": compiled.source for number, (_, compiled, _) in enumerate(cases(range(5), 0))}
    sources["longest"] = compile_expression(" or ".join(f"abs(a * b - {each}) > c" for each in range(24))).source
    sources["widest"] = compile_expression(sum_of(88)).source
    assert len(compile_modules(sources, architecture)) >= len(sources)


def sum_of(count):
    return " + ".join(f"sum({', '.join(f'{name}{each}' for each in range(count // 2))})" for name in "ab")


def test_an_expression_too_large_for_a_board_is_refused():
    with pytest.raises(UserError, match="too many steps"):
        compile_expression(sum_of(100))


def test_numba_gives_the_same_results():
    text = "hypot(a, b) if a > 0 and a * b > 7 else round(a / b) % 7"
    compiled = compile_expression(text)
    chance = random.Random(2)
    stored = [[random_stored(chance, each) for each in compiled.operands.values()] for _ in range(300)]
    rows = compiled.rows(stored)
    namespace = load_plan(compiled.source, {})
    with patch.dict(vars(two_words)):
        accelerate_namespace(vars(two_words))
        accelerate_namespace(namespace)
        namespace["generated_0"](rows)
    assert compiled.results(rows) == compiled.run(stored)
