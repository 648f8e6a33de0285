import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import UserError
from swinggate_common.files import refuse_database, refuse_overwrite, replacing
from swinggate_common.terminal import printable, progress, warn
from swinggate_host.commands import flag_types
from swinggate_host.commands.recording_flags import add_recording_flags, open_recordings, recording_paths

if TYPE_CHECKING:
    from swinggate_host.tuning.deployed import DeployedFile
    from swinggate_host.tuning.new_file import NewFile
    from swinggate_sim.recordings import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs="+", metavar="RECORDING", help="the signals at work; with --config, also INPUT=FILE")
    add("--config", type=Path, metavar="GATEWAY.toml", help="tune this gateway's doors, for its board and its link")
    add("--value", action="append", default=[], metavar="COL", help="repeats; the default is every numeric signal")
    add = parser.add_argument_group("the gateway, without --config").add_argument
    add("--door", choices=flag_types.DOORS, help="the default is strict")
    add("--step", action="store_const", const=True, help="values hold between points")
    add("--queue", type=flag_types.size, metavar="SIZE", help="the board's queue, from 1KB to 16MB")
    add("--spool", type=_spool, metavar="SIZE|off", help="its spool; the default is a Pico's, half of its free flash")
    add = parser.add_argument_group(
        "budget", "Find the finest deviations that fit, for all signals together."
    ).add_argument
    add("--bytes-per-day", type=flag_types.size, metavar="SIZE", help="the most to send, such as 50KB")
    add("--outage", type=flag_types.period, metavar="T", help="the outage to cover, such as 8h")
    add_recording_flags(parser)
    results = parser.add_argument_group("results")
    add = results.add_mutually_exclusive_group().add_argument
    add("--write", action="store_true", help="change the deviations in the --config file, and nothing else")
    add("-o", "--output", type=Path, metavar="GATEWAY.toml", help="write a gateway file with these deviations")
    add = results.add_argument
    add("--force", action="store_true", help="replace that file if it exists")
    add("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.tuning.summary import print_findings
    from swinggate_host.tuning.tuner import Budget, Tuner
    from swinggate_sim.recordings.cached import CachedRecording

    paths = recording_paths(arguments.recordings, arguments.config)
    output = _output(arguments, list(paths.values()))
    recordings: dict[str | None, Recording] = {
        name: CachedRecording(each) for name, each in open_recordings(paths, arguments).items()
    }
    file = _deployed_file(arguments, recordings) if arguments.config else _new_file(arguments, recordings[None])
    budget = Budget(arguments.bytes_per_day, arguments.outage)
    with progress("Replaying") as on_progress:
        tuner = Tuner(file)
        chosen = tuner.choose(budget)
        findings = tuner.findings(chosen, budget, on_progress)
    read = [warning for recording in recordings.values() for warning in recording.warnings]
    for warning in (*read, *tuner.warnings, *tuner.trial(chosen).warnings):
        warn(warning)
    if output:
        with replacing(output) as scratch:
            scratch.write_bytes(file.text(chosen).encode())
    if arguments.json:
        print(json.dumps(findings, indent=2))
        return
    print_findings(findings)
    if arguments.config:
        done = f"Wrote these deviations to {output}. Deploy it to use them."
        print(printable(done if output else f"Add --write to put these deviations in {arguments.config}."))
    else:
        print(printable(f"Wrote {output}, for `simulate --config`.") if output else "Add -o FILE for a gateway file.")


def _output(arguments: argparse.Namespace, recordings: list[Path]) -> Path | None:
    if arguments.write and not arguments.config:
        raise UserError("--write changes the file that --config names. Give that, or -o for a new file.")
    output: Path | None = arguments.config if arguments.write else arguments.output
    refuse_overwrite([output], recordings if arguments.write else [*recordings, arguments.config])
    refuse_database(output)
    if output and output.is_file() and not (arguments.force or arguments.write):
        raise UserError(f"{output} exists. Give another name, or add --force to replace it.")
    return output


def _deployed_file(arguments: argparse.Namespace, recordings: "dict[str | None, Recording]") -> "DeployedFile":
    from swinggate_host.tuning.deployed import DeployedFile

    for name in (name for name in ("door", "step", "queue", "spool") if getattr(arguments, name) is not None):
        raise UserError(f"--{name} does not go with --config. Set it in the gateway file.")
    return DeployedFile(arguments.config, recordings, arguments.value)


def _new_file(arguments: argparse.Namespace, recording: "Recording") -> "NewFile":
    from swinggate_host.simulation.from_flags import value_columns
    from swinggate_host.simulation.profile import profile_recording
    from swinggate_host.tuning.new_file import NewFile

    queue = arguments.queue
    if queue and not 1024 <= queue <= 1 << 24:
        raise UserError(f"--queue: {queue:,} bytes is not from 1KB to 16MB. Write it like 16KB.")
    columns = value_columns(recording, arguments.value)
    for column in (column for column in columns if column.kind != "number"):
        raise UserError(f"--value {column.name}: it holds no numbers, so it has no deviation. Name a numeric column.")
    if not columns:
        raise UserError(f"{recording.path} has no numeric column to tune. Name one with --value.")
    with progress("Reading") as on_progress:
        profile = profile_recording(recording, columns, on_progress)
    return NewFile(recording, profile, arguments.door or "strict", bool(arguments.step), queue, arguments.spool)


def _spool(text: str) -> int:
    return 0 if text.lower() in ("off", "false") else flag_types.size(text)
