import argparse
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import UserError
from swinggate_common.terminal import progress
from swinggate_host.commands.flag_types import duration, period
from swinggate_host.forward.target import URLS, ForwardTarget, parse_target

if TYPE_CHECKING:
    from swinggate_host.forward.forwarder import Forwarder

POLL = 0.5  # seconds between looks at a store that has nothing new
PATIENCE_ONCE = 30
EVERY = 60
DISCOVERY_PREFIX = "homeassistant"
ONLY_FOR = {"every": "InfluxDB", "home_assistant": "MQTT", "discovery_prefix": "MQTT", "client_id": "MQTT"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Credentials come from SWINGGATE_USERNAME and SWINGGATE_PASSWORD, or SWINGGATE_TOKEN."
    add = parser.add_argument
    add("db", type=Path, metavar="DB", help="a store, from `collect`, `simulate` or `decode`")
    add("url", metavar="URL", help=URLS)
    add("--once", action="store_true", help="send what is in the store now, then exit")
    add("--every", type=period, metavar="T", help="for InfluxDB, the time between evenly spaced rows (default: 1m)")
    add("--home-assistant", action="store_true", help="for MQTT, announce each signal to Home Assistant")
    add("--discovery-prefix", metavar="PREFIX", help=f"the same, if it does not listen under {DISCOVERY_PREFIX}")
    add("--client-id", metavar="ID", help="for MQTT (default: one made from the store, the URL and the gateway)")
    add(
        "--give-up-after",
        type=duration,
        metavar="T",
        help=f"exit with 1 after an outage this long (default: never, or {PATIENCE_ONCE}s with --once)",
    )
    add("--ca", type=Path, metavar="FILE", help="trust this PEM certificate, in place of the system's authorities")
    add("--cert", type=Path, metavar="FILE", help="a client certificate, in PEM form")
    add("--key", type=Path, metavar="FILE", help="its private key, if that is not in the same file")
    add("--allow-cleartext", action="store_true", help="send credentials to another computer without TLS")
    add("--again", action="store_true", help="forget this target's cursor and set-aside rows, and send everything")
    add("--forget", action="store_true", help="send nothing, and forget this target, so that `prune` spares it no rows")
    add("--state", type=Path, metavar="FILE", help="where cursors are kept (default: DB-forward)")


def run(arguments: argparse.Namespace) -> None:
    options = arguments.ca, arguments.allow_cleartext, arguments.cert, arguments.key, arguments.client_id
    target = parse_target(arguments.url, os.environ, *options)
    for name, server in ONLY_FOR.items():
        if getattr(arguments, name) and target.kind != server.lower():
            raise UserError(f"--{name.replace('_', '-')} is for {server}, which this URL is not. Leave it out.")
    with _forwarder(arguments, target) as forwarder:
        if arguments.forget:
            forwarder.progress.forget()
            if forwarder.progress.is_new:
                raise UserError(f"{forwarder.progress.path} does not know {target.url}. Check the URL, and --state.")
            print(f"{target.url} is forgotten")
            return
        if arguments.again:
            forwarder.rewind()
        try:
            _follow(forwarder, arguments.once)
        finally:
            print(forwarder.summary())


def _forwarder(arguments: argparse.Namespace, target: ForwardTarget) -> "Forwarder":
    from swinggate_host.forward.delivery import Patience
    from swinggate_host.forward.forwarder import Forwarder

    patience = Patience(PATIENCE_ONCE, is_firm=False) if arguments.once else None
    if arguments.give_up_after is not None:
        patience = Patience(float(arguments.give_up_after))
    common = arguments.db, target, patience, arguments.state
    if target.kind == "influxdb":
        from swinggate_host.forward.to_influxdb import InfluxForwarder

        every_ms = (arguments.every or EVERY) * 1000
        if every_ms % 1 or every_ms > 86_400_000:
            raise UserError("--every must be a whole number of milliseconds, from 1ms to 1d.")
        return InfluxForwarder(*common, int(every_ms) * 1000)
    if target.kind == "mqtt":
        from swinggate_host.forward.to_mqtt import MqttForwarder

        prefix = arguments.discovery_prefix
        return MqttForwarder(*common, DISCOVERY_PREFIX if prefix is None and arguments.home_assistant else prefix)
    return Forwarder(*common)


def _follow(forwarder: "Forwarder", once: bool) -> None:
    """Points take turns with the rest, so that a long backlog of either holds up neither."""
    refresh_at, is_refreshing = 0.0, False

    def turn(last_id: float) -> bool:
        nonlocal refresh_at, is_refreshing
        if is_refreshing or time.monotonic() >= refresh_at:
            is_refreshing = forwarder.refresh()
            refresh_at = time.monotonic() + forwarder.refresh_interval
        return (forwarder.progress.cursor < last_id and forwarder.send_batch()) or is_refreshing

    first, last = forwarder.progress.cursor, forwarder.store.last_cursor()
    with progress("forwarding") as show:
        while turn(last):
            show((forwarder.progress.cursor - first) / max(1, last - first))
    while not once:
        if not turn(float("inf")):
            time.sleep(POLL)
