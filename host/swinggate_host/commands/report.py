import argparse
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_common.files import refuse_overwrite
from swinggate_common.terminal import printable
from swinggate_host.commands.selection_flags import add_selection_flags
from swinggate_host.export.request import parse_time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("db", type=Path, metavar="DB", help="a store, from `collect`, `simulate` or `decode`")
    add("-o", "--output", type=Path, required=True, metavar="OUT.html", help="the page to write")
    add_selection_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.export.selection import matching
    from swinggate_host.report.from_store import write_store_report
    from swinggate_host.report.page import check_page_name
    from swinggate_host.store import open_store

    refuse_overwrite([arguments.output], [arguments.db])
    check_page_name(arguments.output)
    start, end = parse_time(arguments.start), parse_time(arguments.end)
    if start and end and start >= end:
        raise UserError("--end must be later than --start.")
    with open_store(arguments.db) as store, store.at_one_moment():
        gateways = matching(store, "gateway", arguments.gateway, [gateway.name for gateway in store.gateways()])
        signals = store.signals(gateways)
        if not signals:
            raise UserError(f"{arguments.db} has heard from no gateway yet. Fill it with `swinggate collect`.")
        names = matching(store, "signal", arguments.signal, [signal.name for signal in signals])
        write_store_report(arguments.output, store, [each for each in signals if each.name in names], (start, end))
    print(printable(f"Report: {arguments.output.resolve()}"))
