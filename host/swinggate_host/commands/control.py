import argparse
from dataclasses import replace

from swinggate_common.errors import UserError, suggest
from swinggate_host.collector.client import ask_collector, ask_port, gateways_in
from swinggate_host.collector.control import ACTIONS
from swinggate_host.collector.display import print_adapters
from swinggate_host.commands.gateway_flags import add_gateway_flags, store_of
from swinggate_host.store import open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=ACTIONS)
    parser.add_argument("adapter", nargs="?", metavar="ADAPTER", help="its name; the default is all of them")
    add_gateway_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    action, adapter, timeout = arguments.action, arguments.adapter, float(arguments.timeout)
    if path := store_of(arguments):
        names = gateways_in(path, arguments.port, arguments.gateway)
        if len(names) != 1:
            raise UserError(f"say which gateway of {path} with `--gateway`. {suggest('', names)}")
        ask_collector(path, names[0], action, adapter, timeout)
        with open_store(path) as store:
            (status,) = store.health(names[0], 1)
    else:
        _, status = ask_port(arguments.port, action, adapter, timeout, arguments.baud)
    print_adapters(replace(status, adapters=[each for each in status.adapters if adapter in (each.name, None)]))
