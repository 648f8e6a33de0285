import argparse
from pathlib import Path

from swinggate_common.errors import UserError
from swinggate_common.files import STANDARD_OUTPUT, refuse_overwrite
from swinggate_common.terminal import printable
from swinggate_host.commands.selection_flags import add_selection_flags
from swinggate_host.export.request import Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("db", type=Path, metavar="DB", help="a store, from `collect`, `simulate` or `decode`")
    add("-o", "--output", type=Path, required=True, metavar="OUT.html", help="the page to write, or -")
    add_selection_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.export.selection import chosen_range, chosen_signals, matching
    from swinggate_host.report.from_store import write_store_report
    from swinggate_host.report.page import check_page_name
    from swinggate_host.store import open_store

    refuse_overwrite([arguments.output], [arguments.db])
    check_page_name(arguments.output)
    request = Request.parse(arguments.start, arguments.end, None, None, None, arguments.last)
    with open_store(arguments.db) as store, store.at_one_moment():
        gateways = matching(store, "gateway", arguments.gateway, [gateway.name for gateway in store.gateways()])
        signals = store.signals(gateways)
        if not signals:
            raise UserError(f"{arguments.db} has heard from no gateway yet. Fill it with `swinggate collect`.")
        names = set(chosen_signals(store, arguments.signal, signals))
        start, end = chosen_range(store, request, gateways)
        if request.last and not request.end:
            end = start + request.last + 1
        chosen = [each for each in signals if names & {each.name, *each.entries}]
        write_store_report(arguments.output, store, chosen, start, end)
    if arguments.output != STANDARD_OUTPUT:
        print(printable(f"Report: {arguments.output.resolve()}"))
