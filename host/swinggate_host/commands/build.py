import argparse
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_common.terminal import printable, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gateway", type=Path, metavar="GATEWAY.toml")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the folder for the .mpy files")
    parser.add_argument("--architecture", metavar="NAME", help="as mpy-cross names it; the default is the board's")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.model.builder import Target
    from swinggate_host.plan.planner import make_plan
    from swinggate_host.release.budget import refuse_too_large
    from swinggate_host.release.compiler import compile_plan, write_files

    folder: Path = arguments.output
    plan = make_plan(load_gateway(arguments.gateway), Target(hosted=True))
    board = plan.builder.board
    architecture = arguments.architecture or board.architectures[0]
    if architecture not in board.architectures:
        raise UserError(f"--architecture: the {board.title} runs {' or '.join(board.architectures)}. Choose that.")
    refuse_too_large(plan)
    uses_console = any(adapter.role == "output" for adapter in plan.adapters[:-1])
    files = compile_plan(plan, architecture, also=("swinggate.console",) if uses_console else ())
    for source in ((folder / name).with_suffix(".py") for name in files):
        if source.exists():
            raise UserError(f"MicroPython would load {source} in place of the build. Move it, or build elsewhere.")
    try:
        write_files(files, folder)
    except OSError as error:
        raise UserError(f"cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    for warning in plan.builder.warnings:
        warn(warning)
    size = sum(map(len, files.values()))
    print(f"Wrote {len(files)} files for {architecture}, {size:,} bytes, to {printable(str(folder))}")
