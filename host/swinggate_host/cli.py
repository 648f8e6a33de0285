"""The `swinggate` command. It loads only the command that was asked for, so that it starts at once."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from swinggate_common.errors import Failure, UserError

COMMANDS = {
    "demo": "simulate a built-in pump end to end, and write a report",
    "simulate": "replay a recording through the firmware, the wire format and the decoder",
    "tune": "show what each deviation would cost on a recording, and recommend one",
    "init": "start a gateway file",
    "check": "validate a gateway file, and print its routes and budgets",
    "build": "compile a gateway file to a folder, for a MicroPython program of your own",
    "deploy": "build, copy, verify and start the firmware on a board",
    "serve": "run a simulated board on a local port",
    "collect": "receive, store and acknowledge what gateways send",
    "status": "show a gateway's health and counters",
    "control": "list, start, stop or flush the adapters of a running gateway",
    "decode": "decode a file of raw serial bytes",
    "export": "write a store's data as CSV, JSON Lines or Parquet",
    "view": "serve a page that follows a store as it fills",
    "report": "write a store's data as one HTML page",
    "forward": "send a store's data on to MQTT, InfluxDB or Fledge",
    "prune": "remove a store's old points, and give the space back",
}
# Each of these takes its store both ways, and declares one.
STORE_FIRST = ("export", "report", "view", "forward", "prune")
STORE_BY_FLAG = ("collect", "status")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"swinggate {version('swinggate')}")
        parser.exit()


def run() -> None:
    """The program's entry point. It spares imports and the exit most of the garbage collector's work."""
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here multiplies matrices
    status = main()
    gc.freeze()
    sys.exit(status)


def main(words: Sequence[str] | None = None) -> int:
    words = _with_store_in_place(list(sys.argv[1:] if words is None else words))
    parser = argparse.ArgumentParser(prog="swinggate", description="Turns a MicroPython board into a sensor gateway.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if words[:1] == [name]:
            module = import_module(f"swinggate_host.commands.{name}")
            module.add_arguments(command)
            if name in (*STORE_FIRST, *STORE_BY_FLAG):
                command.epilog = f"Name the store first, or with --db. {command.epilog or ''}"
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # With `-o -`, standard output is for the data alone.
        with redirect_stdout(sys.stderr if str(getattr(arguments, "output", "")) == "-" else sys.stdout):
            arguments.run(arguments)
    except UserError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Failure, OSError) as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except Exception as error:
        if os.environ.get("SWINGGATE_TRACEBACK"):
            raise
        return _fail(f"a fault in swinggate itself: {error!r}. Set SWINGGATE_TRACEBACK=1 to see where.", 1)
    return 0


def _with_store_in_place(words: list[str]) -> list[str]:
    command, *rest = words or [""]
    if command in STORE_BY_FLAG and rest and not rest[0].startswith("-"):
        return [command, "--db", *rest]
    if command in STORE_FIRST:
        finder = argparse.ArgumentParser(prog=f"swinggate {command}", add_help=False, allow_abbrev=False)
        finder.add_argument("--db")
        found, rest = finder.parse_known_args(rest)
        return [command, found.db, *rest] if found.db else words
    return words


def _fail(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
