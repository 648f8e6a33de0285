import argparse
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from swinggate_common.errors import UserError
from swinggate_common.terminal import stop_signals
from swinggate_host.commands.simulate import add_result_flags, check_result_flags, deliver
from swinggate_host.commands.view_flags import add_view_flag

if TYPE_CHECKING:
    from swinggate_host.simulation.run import Simulation
    from swinggate_sim.pump import Pump

USUAL_REPORT = Path("swinggate-demo.html")
BLOCK_ROWS = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_view_flag(parser, "run a simulated pump house until Ctrl-C, and serve its live page")
    add_result_flags(
        parser.add_argument_group("results", f"The report is {USUAL_REPORT} unless --report names another.")
    )
    parser.set_defaults(report=USUAL_REPORT)


def run(arguments: argparse.Namespace) -> None:
    from swinggate_sim.pump import Pump

    if not arguments.view:
        check_result_flags(arguments, [])
        deliver(replay_pump(Pump()), arguments, "UTC", "Demo: a simulated pump")
    elif arguments.output or arguments.capture or arguments.json or arguments.report != USUAL_REPORT:
        raise UserError("--view keeps no results. Leave out the other flags, and use the page's download.")
    else:
        _show_live(arguments.view)


def _show_live(address: tuple[str, int]) -> None:
    from swinggate_host.view.beside import viewing
    from swinggate_host.view.demo import PumpHouse

    with TemporaryDirectory() as folder, stop_signals() as stops:
        store = Path(folder, "demo.sqlite")
        with closing(PumpHouse(store)) as site, viewing(store, address):
            while not stops:
                site.step()


def replay_pump(pump: "Pump", block_rows: int = BLOCK_ROWS) -> "Simulation":
    from importlib.resources import as_file, files

    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.model.builder import Target
    from swinggate_host.plan.planner import make_plan
    from swinggate_host.simulation.run import run_plan
    from swinggate_sim.pump import START_NS

    with as_file(files("swinggate_boards") / "examples" / "pump.toml") as path:
        plan = make_plan(load_gateway(path), Target(replay=True, block_rows=block_rows, origin_ns=START_NS))
    inputs = [asset for asset in plan.builder.assets if asset.is_input]
    batches = {asset.name: [pump.batch(asset.name, [each.point for each in asset.recorded])] for asset in inputs}
    return run_plan(plan, batches, compiled=False)
