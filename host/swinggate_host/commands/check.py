import argparse
import json
from pathlib import Path
from typing import Any

from swinggate_common.errors import UserError
from swinggate_common.terminal import print_table, printable, warn
from swinggate_common.units import describe_duration

MOST_NAMES = 3  # in one cell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gateway", type=Path, nargs="?", metavar="GATEWAY.toml")
    parser.add_argument("--json", action="store_true", help="print it all as JSON")
    parser.add_argument("--schema", action="store_true", help="print the gateway file's JSON Schema, for editors")


def run(arguments: argparse.Namespace) -> None:
    if arguments.schema:
        from swinggate_host.plan.schema import gateway_schema

        print(json.dumps(gateway_schema(), indent=1))
        return
    if arguments.gateway is None:
        raise UserError("name the gateway file to check. `swinggate init` writes one.")
    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.plan.planner import make_plan
    from swinggate_host.release.budget import refuse_too_large
    from swinggate_host.release.overview import overview

    plan = make_plan(load_gateway(arguments.gateway))
    try:
        facts = overview(plan, refuse_too_large(plan))
    except UserError as error:
        raise UserError(f"{arguments.gateway}: {error}") from None
    if arguments.json:
        print(json.dumps(facts, indent=1))
    else:
        _show(facts, plan.builder.board.title)
    for warning in facts["warnings"]:
        warn(warning)


def _show(facts: dict[str, Any], board: str) -> None:
    print(f"{printable(facts['name'])}: {board}, ticks of {facts['tick']}\n")
    print_table(("adapter", "role", "type", "reads", "makes"), [_route(each) for each in facts["routes"]], "lllll")
    print()
    headings = ("signal", "unit", "resolution", "range", "period", "door")
    print_table(headings, [_signal(each) for each in facts["signals"]], "llrlrl")
    heap = facts["heap"]
    needed, available, code = (heap[key] // 1024 for key in ("needed", "available", "code"))
    radio = f" and {heap['radio'] // 1024:,} KB is the radio's" if heap["radio"] else ""
    print(f"\nHeap: about {needed:,} KB of {available:,} KB, of which {code:,} KB is code{radio}")
    for output in facts["outputs"]:
        print(printable(_output(output)))
    for note in facts["notes"]:
        print(printable(note))


def _route(route: dict[str, Any]) -> list[str]:
    kind = route["type"] + (f" x{route['children']}" if route["children"] > 1 else "")
    return [route["name"], route["role"], kind, _few(route["reads"]), _few(route["makes"])]


def _signal(signal: dict[str, Any]) -> list[str]:
    span = f"{signal['min']} to {signal['max']}" if signal["kind"] == "number" else signal["kind"]
    if signal["auto_range"]:
        span = f"auto: {float(signal['min']):.2g} to {float(signal['max']):.2g}"
    door = " ".join(filter(None, (signal["door"], signal["kind"] == "number" and signal["deviation"])))
    return [signal["name"], signal["unit"], signal["resolution"] or "", span, signal["period"] or "", door]


def _output(output: dict[str, Any]) -> str:
    from swinggate_host.plan.outage import describe_cover

    queue = f"its queue holds {output['queue_points']:,} points"
    if output["outage_seconds"] is None:
        spool = f", and its spool {output['spool_bytes'] // 1024:,} KB" if output["spool_bytes"] else ""
        return f"Output {output['name']}, at worst: {queue}{spool}. Give the inputs a `period` to see its load."
    load = f"{output['bytes_per_second']:,.0f} bytes a second"
    if output["port_bytes_per_second"]:
        load += f", {output['bytes_per_second'] / output['port_bytes_per_second']:.0%} of its port"
    unknown = f" This leaves out {_few(output['unknown_rates'])}, with no period." if output["unknown_rates"] else ""
    held = f"{queue}, an outage of {describe_duration(output['outage_seconds'])}."
    if output["spool_bytes"]:
        held = f"its {describe_cover(output)}"
    return f"Output {output['name']}, at worst: {load}; {held}{unknown}"


def _few(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES + 1} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[: MOST_NAMES - 1] if more else names) + more
