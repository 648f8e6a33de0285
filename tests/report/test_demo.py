import json
from importlib.resources import files

import pytest

from rigs.replays import finish
from swinggate_host.cli import main
from swinggate_host.commands.demo import replay_pump
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_plan
from swinggate_sim.pump import Pump
from tests.support.parity import assert_same_on_micropython

STATES = ["idle", "spinning up", "operating", "spinning down"]
SHORT = Pump(seconds=30)


def test_the_demo_writes_a_report_whose_plots_a_browser_draws(tmp_path, monkeypatch, capsys, open_page):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    (report,) = tmp_path.iterdir()
    assert str(report.resolve()) in capsys.readouterr().out
    page = open_page(report)
    label, level, inventory = page.locator(".plot").all()
    assert sorted(label.locator(".axis .tick").all_text_contents()) == sorted(STATES)
    assert level.locator("circle").count() > 20
    assert level.locator("[data-name=band] path[d], [data-name=limit] path[d]").count() == 2
    assert inventory.locator("[data-name=bars] path[d]").count() == len(STATES)
    assert page.locator("tr:has(.badge) td:first-child").all_inner_texts() == ["idle", "spinning down"]


def test_it_takes_the_result_flags(tmp_path, capsys):
    outputs = {"-o": "out.csv", "--capture": "wire", "--report": "page.html"}
    assert main(["demo", "--json", *(word for flag in outputs for word in (flag, str(tmp_path / outputs[flag])))]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert {path.name for path in tmp_path.iterdir()} == set(outputs.values())
    amounts = summary["inventories"]["inventory"]
    assert list(amounts) == ["Total", *STATES]
    assert [100 * amounts[state] / amounts["Total"] for state in STATES] == pytest.approx([11, 17, 67, 5], abs=1)
    level = summary["signals"]["level.acceleration_rms"]
    assert level["max_error"] <= level["deviation"]
    assert level["kept"] < level["samples"] / 10


@pytest.mark.parametrize("block_rows", [1, 7, 64])
def test_the_points_are_the_same_at_any_block_size(block_rows):
    assert finish(replay_pump(SHORT, block_rows)).by_signal() == finish(replay_pump(SHORT)).by_signal()


def test_micropython_writes_the_same_frames_without_allocating(mpy32):
    result = finish(assert_same_on_micropython(mpy32, lambda: replay_pump(SHORT, 12)))
    assert list(dict.fromkeys(result.values("vibration.stateLabel"))) == STATES


def test_the_gateway_file_builds_for_a_pico():
    built = compile_plan(make_plan(load_gateway(files("swinggate_boards") / "examples" / "pump.toml")), "armv6m")
    assert {"swinggate/inputs/modbus.mpy", "swinggate/inputs/adc_dma.mpy"} <= set(built)
