import argparse
import json
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from swinggate.wifi.port import CONNECTED
from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import print_table, printable
from swinggate_common.units import describe_duration
from swinggate_host.collector.client import NoAnswer, ask_collector, ask_port, gateways_in
from swinggate_host.collector.display import failures, latest_values, merged, print_status, queue_fill, spool_fill
from swinggate_host.collector.wifi_states import radio_of, signal_of, wifi_advice, wifi_state
from swinggate_host.commands.gateway_flags import add_gateway_flags, store_of
from swinggate_host.store import Gateway, Store, open_store
from swinggate_host.store.database import collector_lock
from swinggate_host.store.notes import Status
from swinggate_host.store.reader import as_time

LOG_LINES = 5
MOST_VALUES = 20
SUMMARY = ("gateway", "state", "heard", "up", "queue", "spool", "signal", "from")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_gateway_flags(parser)
    parser.add_argument("--detail", action="store_true", help="show every gateway in full, as one alone is shown")
    parser.add_argument("--json", action="store_true", help="print each gateway's latest health as JSON")
    parser.add_argument(
        "--check", action="store_true", help="exit with 1 if a gateway is quiet or an adapter has failed"
    )


def run(arguments: argparse.Namespace) -> None:
    path = store_of(arguments)
    problems = _from_store(path, arguments) if path else _from_port(arguments)
    if problems and arguments.check:
        raise Failure(printable("; ".join(problems)))


def _from_port(arguments: argparse.Namespace) -> list[str]:
    try:
        hello, status = ask_port(arguments.port, timeout=float(arguments.timeout), baud=arguments.baud)
    except NoAnswer as silence:
        if state := wifi_state(silence.log):
            return _from_console(state, arguments)
        raise
    about = hello.description
    if arguments.json:
        print(json.dumps({about.gateway: _as_json(status, is_stale=False)}, indent=2))
    else:
        print(printable(f"{about.gateway}: {about.board} {hello.unique_id.hex()}, plan {about.plan}"))
        print_status(status)
    return _failed_adapters(about.gateway, status)


def _from_console(state: str, arguments: argparse.Namespace) -> list[str]:
    """All that a Wi-Fi gateway tells on its USB port."""
    is_connected = state == CONNECTED.decode()
    words = f"Wi-Fi: {wifi_advice(state)}" + " Give its collector's `--db` for the rest." * is_connected
    print(json.dumps({"wifi": state}) if arguments.json else printable(words))
    return [] if is_connected else [words]


def _from_store(path: Path, arguments: argparse.Namespace) -> list[str]:
    names = gateways_in(path, arguments.port, arguments.gateway)
    if arguments.port:
        with suppress(UserError, Failure):  # the last report will do, and its age is shown
            ask_collector(path, names[0], "list", timeout=min(3, float(arguments.timeout)))
    with open_store(path) as store, store.at_one_moment():
        latest = {each: next(iter(store.health(each.name, 1)), None) for each in store.gateways() if each.name in names}
        if arguments.json:
            shown = {each.name: status and _as_json(status, each.is_quiet) for each, status in latest.items()}
            print(json.dumps(shown, indent=2))
        else:
            print(printable(f"{path}: {'a' if collector_lock(path).is_taken() else 'no'} collector is running"))
            if not names:
                print("It has heard no gateway yet.")
            else:
                print_table(SUMMARY, [_summary(*each) for each in latest.items()], "llrrrlrl")
            if len(latest) > 1 and not arguments.detail:
                print("For more, add `--gateway NAME` or `--detail`.")
            else:
                for gateway, status in latest.items():
                    _print_gateway(store, gateway, status)
    problems = [] if names else [f"{path} has heard no gateway"]
    for gateway, status in latest.items():
        if gateway.is_quiet and gateway.heard:
            problems.append(f"{gateway.name} is quiet, and was last heard {_age(gateway.heard)} ago")
        elif status:
            problems += _failed_adapters(gateway.name, status)
    return problems


def _failed_adapters(gateway: str, status: Status) -> list[str]:
    return [f"{gateway} has a failed adapter, {name}: {error}" for name, error in failures(status).items()]


def _summary(gateway: Gateway, status: Status | None) -> list[str]:
    failed = ", ".join(failures(status)) if status else ""
    state = "QUIET" if gateway.is_quiet else f"FAILED: {failed}" if failed else "ok" if gateway.heard else "captured"
    heard = f"{_age(gateway.heard)} ago" if gateway.heard else ""
    if not status:
        return [gateway.name, state, heard, "", "", "", "", gateway.port or ""]
    link = radio_of(status)
    signal = signal_of(link) if link else ""
    place = (gateway.port or "").removeprefix(f"wifi://{gateway.name}@")
    spool = spool_fill(status) if status.spool_size or status.spool_used else ""
    return [gateway.name, state, heard, describe_duration(status.uptime), queue_fill(status), spool, signal, place]


def _print_gateway(store: Store, gateway: Gateway, status: Status | None) -> None:
    print("\n" + printable(f"{gateway.name}: {gateway.board} {gateway.unique_id}, plan {gateway.plan}"))
    if gateway.heard:
        accuracy = "unknown" if gateway.accuracy is None else f"within {describe_duration(gateway.accuracy)}"
        heard = f"heard {_age(gateway.heard)} ago on {gateway.port}"
        print(printable(f"{heard}; boots {gateway.boots:,}; clock accuracy {accuracy}"))
    if gateway.is_quiet:
        print("QUIET: its values and its health are stale. Check its power, its cable or network, and the collector.")
    for reason, gaps, points in store.query(
        "SELECT reason, count(*), sum(points) FROM gap_markers WHERE gateway = ? GROUP BY 1", gateway.name
    ):
        print(f"gaps ({reason}): {gaps:,}" + (f", with {points:,} points lost" if points else ""))
    if values := [row[1:] for row in latest_values(store.connection, MOST_VALUES + 1, gateway.name)]:
        print_table(["signal", "value", "quality", "UTC"], values[:MOST_VALUES], "llll")
        print("The `live` view has the rest.\n" * (len(values) > MOST_VALUES))
    if status:
        print(f"health as of {_age(as_time(status.time_us))} ago:")
        print_status(status)
    for line in store.log(gateway.name)[-LOG_LINES:]:
        print(printable(f"log {line.time:%Y-%m-%d %H:%M:%S}Z  {line.text}"))


def _age(time: datetime) -> str:
    return describe_duration(max(0, (datetime.now(UTC) - time).total_seconds()))


def _as_json(status: Status, is_stale: bool) -> dict[str, object]:
    return asdict(replace(status, adapters=[adapter for adapter, _ in merged(status.adapters)])) | {"stale": is_stale}
