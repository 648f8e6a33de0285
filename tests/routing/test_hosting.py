import re
import runpy

import pytest

from swinggate import quality
from swinggate_common.errors import UserError
from swinggate_host.hosting import host_gateway
from tests.routing.gateways import EXAMPLES, ROOT, TANK, Live

PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
PRINTED = re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    for content, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(content, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_example_for_cpython(examples, capsys):
    runpy.run_path("on_cpython.py")
    assert capsys.readouterr().out == PRINTED


@pytest.mark.parametrize("runtime", ["any_mpy32", "pico"])
def test_the_example_for_micropython(examples, command, runtime, request):
    assert command("build", "gateway.toml", "-o", "build")[0] == 0
    assert (
        request.getfixturevalue(runtime).run((examples / "on_micropython.py").read_text(), examples / "build")
        == PRINTED
    )


def test_build_refuses_a_folder_whose_source_would_hide_it(examples, command):
    (examples / "plan.py").write_text("mine")
    status, _, errors = command("build", "gateway.toml", "-o", ".")
    assert (status, "plan.py" in errors, (examples / "plan.mpy").exists()) == (2, True, False)


def test_a_long_sleep_keeps_the_time_and_shows_the_silence():
    live = Live(f'{TANK}timeout = "1h"')
    live.push(0, "tank", flow=1)
    live.push(10 * 86400, "tank", flow=2)
    flows = [point[1:] for point in live.points if point[0] == "tank.flow"]
    assert flows == [(0, 1, 0), (3600, None, quality.BAD | quality.SILENT), (10 * 86400, 2, 0)]


def test_a_reading_can_state_its_time():
    assert Live(TANK).host.push("tank", {"flow": 1}, taken=-2.5) == [("tank.flow", -2.5, 1, 0)]


def test_a_wrong_push_raises_and_leaves_nothing():
    host = Live(TANK).host
    with pytest.raises(ValueError, match="no external input is named 'tnak'"):
        host.push("tnak", {})
    with pytest.raises(ValueError, match="has no point 'levl'"):
        host.push("tank", {"levl": 1})
    with pytest.raises(TypeError):
        host.push("tank", {"level": 1, "flow": "high"})
    assert host.flush() == []


def test_a_gateway_that_needs_a_board_is_refused():
    with pytest.raises(UserError, match=r"input\[1\]: this needs a board"):
        host_gateway(EXAMPLES / "pico_adc.toml")
