import argparse
import sys
from collections import deque
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_common.files import refuse_overwrite
from swinggate_common.terminal import printable, warn

LARGEST_CAPTURE = 1 << 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("capture", type=Path, metavar="CAPTURE", help="from `simulate --capture`, or a serial port")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help=".csv, .jsonl, .parquet or .sqlite"
    )


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.export.writers import STORE, check_output, write_points
    from swinggate_host.wire.capture import Capture
    from swinggate_sim.jit import WORTH_COMPILING, accelerate

    path: Path = arguments.capture
    check_output(arguments.output)
    refuse_overwrite([arguments.output], [path])
    try:
        if path.stat().st_size > LARGEST_CAPTURE:
            raise UserError(f"{path} is over 1 GB, the largest capture. Split it; each part needs a hello.")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    capture = Capture(content)
    if not capture.boots:
        raise UserError(f"{path} has no intact hello, so its frames cannot be read. Is it a Swinggate capture?")
    if capture.records > WORTH_COMPILING / 3:
        accelerate()
    if arguments.output.suffix.lower() == STORE:
        from swinggate_host.store import store_capture

        store_capture(content, arguments.output)
        for boot in capture.boots:
            deque(capture.rows(boot), maxlen=0)  # counts the losses
    else:
        write_points(arguments.output, capture.tables())
    for text in capture.log:
        print("\n".join(f"board: {printable(line)}" for line in text.splitlines() if line.strip()), file=sys.stderr)
    if any(boot.is_cut for boot in capture.boots):
        warn(f"{path} has no closing hello, so its end may be cut off. Each signal ends with a gap.")
    if any(boot.hello.description.origin_ns is None for boot in capture.boots):
        warn("a board has no calendar, so times count from 1970 at each boot. `collect` gives true times.")
    frames = sum(len(boot.frames) for boot in capture.boots)
    points = f"{capture.records:,} points, {capture.lost_points:,} lost"
    print(f"{frames:,} frames decoded, {capture.rejected:,} rejected; {points}")
