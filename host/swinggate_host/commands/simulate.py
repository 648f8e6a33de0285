import argparse
import json
from collections import deque
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import UserError
from swinggate_common.files import refuse_database, refuse_overwrite, replacing
from swinggate_common.terminal import printable, progress, warn
from swinggate_host.commands import flag_types
from swinggate_host.commands.recording_flags import add_recording_flags, open_recordings, recording_paths

if TYPE_CHECKING:
    from swinggate_host.simulation.run import Simulation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="+", metavar="RECORDING", help="a file; with --config, also INPUT=FILE")
    parser.add_argument("--config", type=Path, metavar="GATEWAY.toml", help="replay through this gateway")
    add_recording_flags(parser)
    add = parser.add_argument_group("compression, without --config").add_argument
    add("--value", action="append", default=[], metavar="COL", help="repeats; the default is every numeric column")
    add(
        "--deviation",
        action="append",
        default=[],
        metavar="D|N%|COL=D",
        help="in the column's unit, or a share of its span; repeats; the default is 1%%",
    )
    add("--door", choices=flag_types.DOORS, help="the default is strict")
    add("--step", action="store_true", help="values hold between points")
    add("--min-interval", type=flag_types.duration, metavar="T", help="keep nothing this soon after a kept point")
    add("--max-interval", type=flag_types.period, metavar="T", help="keep a point at least this often")
    add("--timeout", type=flag_types.period, metavar="T", help="a longer silence is a gap")
    add("--resolution", type=flag_types.positive_number, metavar="STEP", help="the default comes from the data")
    add("--tick", type=flag_types.period, metavar="T", help="round times to this; the default comes from the data")
    counting = parser.add_argument_group("inventory, without --config")
    add = counting.add_mutually_exclusive_group().add_argument
    add("--inventory", metavar="COL", help="count readings by this column's values")
    add("--expression", metavar="EXPR", help="count readings by this expression's results")
    add = counting.add_mutually_exclusive_group().add_argument
    add("--flush-size", type=flag_types.count, metavar="N", help="report every N readings; the default is at the end")
    add("--flush-interval", type=flag_types.period, metavar="T", help="report this often")
    counting.add_argument("--percentage", action="store_true", help="report shares, not counts")
    counting.add_argument("--by-time", action="store_true", help="add up seconds, not readings")
    add_result_flags(parser.add_argument_group("results"))


def add_result_flags(group: argparse._ActionsContainer) -> None:
    add = group.add_argument
    add("-o", "--output", type=Path, metavar="OUT", help="the decoded points: .csv, .jsonl, .parquet or .sqlite")
    add("--capture", type=Path, metavar="FILE", help="the bytes on the wire")
    add("--report", type=Path, metavar="FILE.html", help="a page of plots")
    add("--json", action="store_true", help="print the summary as JSON")


def check_result_flags(arguments: argparse.Namespace, inputs: list[Path | None]) -> None:
    from swinggate_host.export.writers import check_output
    from swinggate_host.report.page import check_page_name

    check_output(arguments.output)
    refuse_overwrite([arguments.output, arguments.capture, arguments.report], inputs)
    refuse_database(arguments.capture)
    if arguments.report:
        check_page_name(arguments.report)


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.simulation.from_flags import Flags, gateway_from_flags, in_flag_terms
    from swinggate_host.simulation.run import simulate
    from swinggate_sim.recordings.cached import CachedRecording

    flags = Flags(**{each.name: getattr(arguments, each.name) for each in fields(Flags)})
    paths = recording_paths(arguments.recordings, arguments.config)
    check_result_flags(arguments, [*paths.values(), arguments.config])
    if arguments.config:
        for name in (name for name, value in vars(flags).items() if value != getattr(Flags(), name)):
            raise UserError(f"--{name.replace('_', '-')} does not go with --config. Set it in the gateway file.")
    gateway = load_gateway(arguments.config) if arguments.config else None
    recordings = open_recordings(paths, arguments)
    if gateway:
        with progress("Replaying") as on_progress:
            simulation = simulate(gateway, recordings, on_progress=on_progress)
    else:
        recordings[None] = CachedRecording(recordings[None])
        with progress("Reading") as on_progress:
            gateway, profile = gateway_from_flags(recordings[None], flags, on_progress)
        try:
            with progress("Replaying") as on_progress:
                simulation = simulate(gateway, recordings, origin_ns=1000 * profile.first_us, on_progress=on_progress)
        except UserError as error:
            raise UserError(in_flag_terms(str(error))) from None
        warnings = simulation.plan.builder.warnings
        warnings[:] = [*profile.warnings, *map(in_flag_terms, warnings)]
    simulation.plan.builder.warnings[:0] = [each for recording in recordings.values() for each in recording.warnings]
    zones = ", ".join(dict.fromkeys(recording.zone for recording in recordings.values()))
    deliver(simulation, arguments, zones, ", ".join(path.name for path in paths.values()))


def deliver(simulation: "Simulation", arguments: argparse.Namespace, zone: str, title: str) -> None:
    """Writes and prints what the result flags ask for."""
    from swinggate_host.export.writers import STORE, write_points
    from swinggate_host.simulation.summary import Totals, print_summary, summarise, warnings_of

    totals = Totals(simulation)
    tables = map(totals.add, simulation.tables())
    if arguments.report:
        from swinggate_host.report.from_replay import ReplayReport

        report = ReplayReport(simulation)
        tables = map(report.add, tables)
    if arguments.output and arguments.output.suffix.lower() == STORE:
        from swinggate_host.store import store_capture

        store_capture(simulation.wire_bytes, arguments.output)
    elif arguments.output:
        write_points(arguments.output, tables)
    deque(tables, maxlen=0)
    if arguments.capture:
        with replacing(arguments.capture) as scratch:
            scratch.write_bytes(simulation.wire_bytes)
    summary = summarise(simulation, totals, zone)
    warnings = warnings_of(simulation)
    for warning in warnings:
        warn(warning)
    if arguments.report:
        report.write(arguments.report, title, summary, warnings)
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        print_summary(summary)
        if arguments.report:
            print(printable(f"Report: {arguments.report.resolve()}"))
