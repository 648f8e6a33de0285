import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import printable
from swinggate_host.commands.flag_types import period
from swinggate_host.commands.queue_flags import add_queue_flags, queue_store

if TYPE_CHECKING:
    from swinggate_host.deploy.deployment import Deployment

SHORTEST_TRIAL, LONGEST_TRIAL = 5, 3600  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("gateways", type=Path, nargs="+", metavar="GATEWAY.toml", help="one for each board, or one for all")
    add(
        "--port",
        action="append",
        help="the board's USB port; repeats (default: --db's running collector, or the only board)",
    )
    add("--name", action="append", help="the gateway's name, in place of the file's; one for each board")
    add("--link-port", action="append", metavar="PORT", help="where a link on a UART is heard; one for each board")
    add_queue_flags(parser)
    add("--replace-main", action="store_true", help="replace a main.py of your own, which is kept under another name")
    add("--timeout", type=period, metavar="D", help="the longest that its trial lasts (default 30s; 90s with Wi-Fi)")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.deploy.deployment import Deployment
    from swinggate_host.deploy.finding import collector_for, only_port
    from swinggate_host.deploy.through_collector import update_site
    from swinggate_host.secrets_file import FILE_NAME

    if arguments.timeout and not SHORTEST_TRIAL <= arguments.timeout <= LONGEST_TRIAL:
        raise UserError(f"--timeout: give {SHORTEST_TRIAL}s to 1h.")
    paths: list[Path] = [path for path in arguments.gateways if path.name != FILE_NAME] or arguments.gateways
    store = collector_for(arguments.port or [], arguments.db)
    boards = len(arguments.port or (max(paths, arguments.name or [], key=len) if store else paths[:1]))
    if len(paths) not in (1, boards):
        raise UserError(
            f"there are {len(paths)} gateway files. Give a `--port` for each, in the same order,"
            " or the store of a collector that is running as `--db`."
        )
    names, links = (_for_each(arguments, flag, boards) for flag in ("name", "link_port"))
    deployments = [Deployment.of(paths[at % len(paths)], name) for at, name in enumerate(names)]
    if name := _repeated([each.plan.header.name for each in deployments]):
        raise UserError(f"two boards would be named {name!r}. Give each its own file, or a `--name` for each `--port`.")
    ports: list[str] = arguments.port or []
    if not store and not ports:
        ports = [only_port(deployments[0].plan.builder.board, "--port")]
        store = collector_for(ports, arguments.db)
    if store:
        update_site(deployments, [*(arguments.port or [None] * boards)], store, arguments.timeout)
    else:
        _over_usb(deployments, ports, links, arguments)


def _over_usb(
    deployments: "list[Deployment]", ports: list[str], links: list[str | None], arguments: argparse.Namespace
) -> None:
    from swinggate_host.collector.ports import canonical
    from swinggate_host.deploy.deployment import Choices
    from swinggate_host.deploy.finding import require_free

    boards = len(ports)
    every_port = [*ports, *filter(None, links)]
    if port := _repeated([canonical(each) for each in every_port]):
        raise UserError(f"the port {port} is given twice. Give it once.")
    for port in every_port:
        require_free(port)

    choices = Choices(queue_store(arguments), arguments.replace_main, arguments.timeout)
    failures: dict[str, Exception] = {}
    to_collect = []
    for deployment, port, link in zip(deployments, ports, links, strict=True):
        try:
            port = deployment.run(port, link, choices)
        except (UserError, Failure) as error:
            if boards == 1:
                raise
            failures[port] = error
            print(f"error: {error}", file=sys.stderr)
        else:
            to_collect += _collector_flags(deployment, port, link)
    if failures:
        kind = UserError if all(isinstance(error, UserError) for error in failures.values()) else Failure
        raise kind(f"{len(failures)} of {boards} boards failed: {', '.join(failures)}.")
    if to_collect:
        flags = " ".join(dict.fromkeys(to_collect))
        print(printable(f"To store the data, run: swinggate collect {flags} --db {arguments.db or 'site.sqlite'}"))


def _collector_flags(deployment: "Deployment", port: str, link: str | None) -> list[str]:
    if deployment.answers_on("usb") or link:
        return [f"--port {port if deployment.answers_on('usb') else link}"]
    return [f"--listen {each.collector.rpartition(':')[2]}" for each in deployment.links if each.collector]


def _for_each(arguments: argparse.Namespace, flag: str, boards: int) -> list[str | None]:
    given: list[str | None] = getattr(arguments, flag) or [None] * boards
    if len(given) != boards:
        raise UserError(f"give `--{flag.replace('_', '-')}` once for each `--port`, in the same order, or not at all.")
    return given


def _repeated(words: list[str]) -> str | None:
    return next((word for at, word in enumerate(words) if word in words[:at]), None)
