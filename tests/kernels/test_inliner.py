"""Kernels made of helpers give the same results as written, under numba, and inlined on MicroPython."""

import os
import subprocess
import sys
from array import array
from textwrap import dedent

import pytest

from swinggate_common.errors import UserError
from swinggate_host.release.compiler import compile_modules, write_files
from swinggate_host.release.inlined_modules import inlined
from swinggate_host.release.source import for_board
from swinggate_sim.jit import accelerate_namespace

KERNELS = """
from swinggate.maths.integers import multiply_divide
from swinggate.shim import const, fast_int, fast_ptr32, inline, micropython, ptr32, view
from swinggate.maths.signs import below, magnitude

NEVER = const(0)

@inline
def sign_of(number: int) -> int:
    if number < 0:
        return -1
    if number == 0:
        return 0
    return 1

@inline
def halved(number: int, times: int) -> int:
    while times != 0:
        number >>= 1
        times -= 1
    return number

@inline
def place_of(words: ptr32, wanted: int) -> int:
    word: fast_ptr32 = view(words, 1)
    at = 1
    while below(at, 8):
        if word[0] == wanted:
            return at
        word = view(word, 1)
        at += 1
    return -1

@inline
def total_to(count: fast_int) -> int:
    total = 0
    while True:
        count -= 1
        if count < 0:
            return total
        total += count

@inline
def ordered(a: int, b: int) -> tuple[int, int]:
    low = a if below(a, b) else b
    high = a + b - low
    return low, high

@inline
def third_of(number: int) -> int:
    return int(multiply_divide(number, 1, 0, 3))

@inline
def bump(words: ptr32, before: int) -> None:
    words[0] += 1
    if NEVER and before:
        words[0] = third_of(before)
    if before >= 0 or NEVER:
        return
    words[0] += before

@inline
def added_to_double(number: int, other: int) -> int:
    number += number
    number += other
    return number

@inline
def sign_of_half(number: int) -> int:
    number = halved(number, 1)
    return sign_of(number)

@micropython.viper
def kernel(words: ptr32, a: int, b: int) -> int:
    words[0] = a
    bump(words, words[0])
    words[1] = sign_of(a)
    words[2] = halved(a, 2)
    words[3] = a
    words[4] = place_of(words, b)
    words[5] = total_to(magnitude(b - 1))
    a, b = ordered(b, a)
    words[6] = third_of(a * 7 - b)
    a = added_to_double(a, a)
    b = halved(b, 1)
    if not sign_of(b):
        a += 100
    elif sign_of_half(a):
        a += 1000
    view(words, b & 1)[7] = a
    return sign_of_half(b)
"""
TRIAL = """
results = []
for a in range(-5, 6):
    for b in range(-5, 6):
        words = array("i", [9] * 9)
        results.append([kernel(words, a, b)] + list(words))
"""


def results_here(compiled):
    namespace = {"__name__": "kernels", "array": array}
    exec(KERNELS, namespace)
    if compiled:
        accelerate_namespace(namespace)
    exec(TRIAL, namespace)
    return namespace["results"]


def test_inlined_on_micropython(mpy32, tmp_path):
    files = compile_modules({"kernels": KERNELS}, mpy32.architecture)
    write_files(files, tmp_path)
    printed = mpy32.run(f"from array import array\nfrom kernels import kernel\n{TRIAL}\nprint(results)", tmp_path)
    assert printed.strip() == str(results_here(compiled=False))
    assert "swinggate/maths/signs.mpy" not in files


def test_under_numba():
    assert results_here(compiled=True) == results_here(compiled=False)


def test_numbas_cache_notices_a_change_in_another_module(tmp_path):
    (tmp_path / "swinggate_kernel.py").write_text(
        "from swinggate.shim import micropython\nfrom swinggate_helper import helper\n"
        "@micropython.viper\ndef kernel(): return helper()"
    )
    script = (
        "import swinggate_kernel as module, swinggate_sim.jit as jit; jit.accelerate_namespace(vars(module));"
        "print(module.kernel(), len(module.kernel.stats.cache_hits))"
    )

    def run(constant):
        helper = f"from swinggate.shim import inline\nK = {constant}\n@inline\ndef helper(): return K"
        (tmp_path / "swinggate_helper.py").write_text(helper)
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_helper_brings_the_kernels_that_it_calls_and_other_lines_keep_their_numbers():
    sources = {
        "far": "from sums import add\n@inline\ndef twice(a):\n    return int(add(a, a))",
        "near": "from far import twice\n@micropython.viper\ndef kernel(a):\n    return twice(a)\nmarker = 1",
    }
    (near,) = inlined(sources).values()
    assert near.split("\n")[4:6] == ["marker = 1", "from sums import add as add"]


@pytest.mark.parametrize(
    ("helper", "use", "complaint"),
    [
        ("a += 1\nreturn a", "return 1 + helper(a)", "line 3: kernel .* to a name first"),
        ("a += 1\nreturn a", "while helper(a): pass", "line 3: kernel .* to a name first"),
        ("return a + a", "return helper(int(other(a)))", "line 3: .* result of a kernel"),
        ("return a", "return helper(a, a)", "line 3: .* takes 1 arguments"),
        ("return a", "return helper(a=a)", "line 3: .* keyword"),
        ("return a", "a = helper", "line 3: .* can only be called"),
        ("return helper(a)", "return helper(a)", "line 6: helper .* call itself"),
        ("for b in range(a): pass", "helper(a)", "line 6: .* For"),
        ("if a:\n    return 1", "a = helper(a)", "line 5: .* without a result"),
        ("a += 1\nreturn a, a", "a = helper(a)", "line 7: .* returns 2 values"),
        ("return a + 1, a", "a, b = helper(a)", "line 6: .* a would change"),
        ("while a:\n    while a:\n        return", "helper(a)", "line 7: .* too deep"),
        ("while a:\n    if a: break\n    return\na = 1", "helper(a)", "line 6: .* too deep"),
        ("if a:\n    if a: return\na = 1", "helper(a)", "line 6: .* too deep"),
        ("b: fast_int = 1\nc: fast_int = 2", "helper(a)", "line 3: .* cannot both be fast"),
        ("return a\n#\nb = helper(1)", "pass", "line 7: .* only a kernel can call it"),
        ("return a\n#\nb = kernel", "return helper(a)", "line 7: .* while its module loads"),
    ],
)
def test_what_cannot_be_inlined_is_refused_by_line(helper, use, complaint):
    body, _, after = helper.partition("\n#\n")
    source = dedent(f"""\
        @micropython.viper
        def kernel(a: int) -> int:
            {use}
        @inline
        def helper(a: int) -> int:
        """)
    source += "".join(f"    {line}\n" for line in body.split("\n")) + after
    with pytest.raises(UserError, match=f"mine, {complaint}"):
        inlined({"mine": for_board(source)})
