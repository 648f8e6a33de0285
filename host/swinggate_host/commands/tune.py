import argparse
import json
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_common.files import refuse_database, refuse_overwrite, replacing
from swinggate_common.terminal import printable, progress, warn
from swinggate_common.units import parse_size
from swinggate_host.commands import flag_types
from swinggate_host.commands.recording_flags import add_recording_flags, read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, metavar="RECORDING", help="a stretch that shows the signals at work")
    add = parser.add_argument
    add("--value", action="append", default=[], metavar="COL", help="repeats; the default is every numeric column")
    add("--door", choices=["strict", "fitted", "classic"], default="strict", help="the default is strict")
    add("--step", action="store_true", help="values hold between points")
    add("--queue", type=_size, metavar="SIZE", help="the board's queue, from 1KB to 16MB")
    add("--spool", type=_spool, metavar="SIZE|off", help="its spool; the default is a Pico's, half of its free flash")
    add = parser.add_argument_group(
        "budget", "Find the finest deviations that fit, for all signals together."
    ).add_argument
    add("--bytes-per-day", type=_size, metavar="SIZE", help="the most to send, such as 50KB")
    add("--outage", type=flag_types.period, metavar="T", help="the outage to cover, such as 8h")
    add_recording_flags(parser)
    add = parser.add_argument_group("results").add_argument
    add("-o", "--output", type=Path, metavar="GATEWAY.toml", help="write a gateway file with these deviations")
    add("--force", action="store_true", help="replace that file if it exists")
    add("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.simulation.from_flags import value_columns
    from swinggate_host.tuning.summary import print_findings
    from swinggate_host.tuning.tuner import Budget, Tuner
    from swinggate_sim.recordings import open_recording
    from swinggate_sim.recordings.cached import CachedRecording

    output: Path | None = arguments.output
    refuse_overwrite([output], [arguments.recording])
    refuse_database(output)
    if output and output.is_file() and not arguments.force:
        raise UserError(f"{output} exists. Give another name, or add --force to replace it.")
    queue = arguments.queue
    if queue and not 1024 <= queue <= 1 << 24:
        raise UserError(f"--queue: {queue:,} bytes is not from 1KB to 16MB. Write it like 16KB.")
    recording = open_recording(arguments.recording, read_options(arguments))
    columns = value_columns(recording, arguments.value)
    for column in (column for column in columns if column.kind != "number"):
        raise UserError(f"--value {column.name}: it holds no numbers, so it has no deviation. Name a numeric column.")
    if not columns:
        raise UserError(f"{recording.path} has no numeric column to tune. Name one with --value.")
    with progress("Reading") as on_progress:
        recording = CachedRecording(recording)
        for batch in recording.batches(columns):
            on_progress(batch.progress)
    budget = Budget(arguments.bytes_per_day, arguments.outage)
    with progress("Replaying") as on_progress:
        tuner = Tuner(recording, columns, arguments.door, arguments.step, queue, arguments.spool)
        chosen = tuner.choose(budget)
        findings = tuner.findings(chosen, budget, on_progress)
    for warning in (*tuner.warnings, *tuner.trial(chosen).warnings):
        warn(warning)
    if output:
        with replacing(output) as scratch:
            scratch.write_text(tuner.template.text(chosen), "utf-8")
    if arguments.json:
        print(json.dumps(findings, indent=2))
        return
    print_findings(findings)
    print(printable(f"Wrote {output}, for `simulate --config`.") if output else "Add -o FILE for a gateway file.")


def _spool(text: str) -> int:
    return 0 if text.lower() in ("off", "false") else _size(text)


def _size(text: str) -> int:
    try:
        size = parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if size <= 0:
        raise argparse.ArgumentTypeError(f"{text} must be at least one byte")
    return size
