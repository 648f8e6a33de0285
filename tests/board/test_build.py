"""The build refuses what mpy-cross gets wrong."""

import subprocess

import mpy_cross
import pytest

from rigs.hosts import plan_of
from swinggate_common.errors import UserError
from swinggate_host.release.compiler import compile_modules, compile_plan
from swinggate_host.release.source import PACKAGE

KERNEL = """
@micropython.viper
def read(a: int, b: int, c: int, words: ptr32) -> int:
    return words[INDEX]
"""
READ_IT = "import array, kernel\nprint(kernel.read(0, 0, 0, array.array('i', range(400))))"


def test_only_xtensa_is_miscompiled(mpy32, tmp_path):
    """When this fails, mpy-cross is mended, and the refusal can go."""
    source = tmp_path / "kernel.py"
    source.write_text(KERNEL.replace("INDEX", "256"))
    assert mpy_cross.run(f"-march={mpy32.architecture}", str(source)).wait() == 0
    source.unlink()
    (tmp_path / "script.py").write_text(READ_IT)
    printed = subprocess.run([mpy32.executable, "script.py"], cwd=tmp_path, capture_output=True, timeout=60).stdout
    assert (printed.strip() == b"256") == (mpy32.architecture != "xtensawin")


@pytest.mark.parametrize("index", ["256", "_LAST + 1", "1 << 9", "-1"])
def test_a_wide_constant_index_is_refused_for_xtensa(index):
    sources = {"kernel": "_LAST = const(255)" + KERNEL.replace("INDEX", index)}
    with pytest.raises(UserError, match=r"kernel, line 4: .* words\[.*Put the index in a variable"):
        compile_modules(sources, "xtensawin")
    assert compile_modules(sources, "armv6m")


def test_the_whole_firmware_compiles_for_xtensa():
    paths = [path.relative_to(PACKAGE.parent).with_suffix("") for path in PACKAGE.rglob("*.py")]
    modules = tuple(".".join(path.parts) for path in paths if path.name not in ("__init__", "shim"))
    compiled = compile_modules({}, "xtensawin", modules)  # those that have only helpers are inlined
    assert {"swinggate/outputs/encoder.mpy", "swinggate/actions/door/__init__.mpy"} <= compiled.keys()


def test_an_expression_deep_in_a_wide_row_compiles_for_xtensa():
    points = "".join(f"points.p{number} = {{}}\n" for number in range(150))
    compute = '[[filter]]\ntype = "compute"\nasset = "text"\npoint = "sum"\nexpression = "p148 + p149"'
    plan = plan_of(f'board = "esp32"\n[[input]]\ntype = "text"\nrx = 4\n{points}{compute}')
    assert "at + 302]" in plan.source and compile_plan(plan, "xtensawin")
