"""A gateway's health, for people."""

from collections import Counter
from dataclasses import replace
from math import ceil
from sqlite3 import Connection

from swinggate_common.terminal import print_table, printable
from swinggate_common.units import describe_duration
from swinggate_host.collector.wifi_states import radio_of, signal_of
from swinggate_host.store.notes import AdapterStatus, Status

RESET_CAUSES = {1: "power-on", 2: "a restart", 3: "a watchdog reset", 4: "deep sleep", 5: "a soft reset"}


def merged(adapters: list[AdapterStatus]) -> list[tuple[AdapterStatus, str]]:
    """Each collection as one adapter with its children's sums, and its state in words."""
    groups: dict[tuple[str, str], list[AdapterStatus]] = {}
    for adapter in adapters:
        groups.setdefault((adapter.role, adapter.name), []).append(adapter)
    found = []
    for children in groups.values():
        counters: Counter[str] = Counter()
        for child in children:
            counters.update(child.counters)
        running = sum(child.running for child in children)
        states = {child.state for child in children}
        state = states.pop() if len(states) == 1 else f"{running} of {len(children)} running"
        whole = replace(
            children[0],
            running=running == len(children),
            failed=any(child.failed for child in children),
            errors=sum(child.errors for child in children),
            processed=sum(child.processed for child in children),
            skipped=sum(child.skipped for child in children),
            counters=dict(counters),
            note=next((child.note for child in children if child.note), ""),
            error=next((child.error for child in children if child.error), ""),
        )
        found.append((whole, state))
    return found


def failures(status: Status) -> dict[str, str]:
    """The last error of each adapter that has failed."""
    return {each.name: each.error for each in status.adapters if each.failed}


def latest_values(connection: Connection, most: int, gateway: str | None = None) -> list[list[str]]:
    """Rows of gateway, signal, value, quality and time."""
    rows = connection.execute(
        "SELECT gateway, signal, value, text, unit, quality, time FROM live"
        " WHERE gateway = coalesce(?, gateway) LIMIT ?",
        (gateway, most),
    )
    return [
        [name, signal, text or "" if value is None else f"{value:.12g} {unit}", quality, time[:19].replace("T", " ")]
        for name, signal, value, text, unit, quality, time in rows
    ]


def print_adapters(status: Status) -> None:
    adapters = merged(status.adapters)
    rows = []
    for each, state in adapters:
        counts = {"processed": each.processed, "skipped": each.skipped, "errors": each.errors}
        shown = {name: count for name, count in counts.items() if count} | each.counters
        rows.append([each.name, each.role, each.type, state, ", ".join(f"{k} {n:,}" for k, n in shown.items())])
    print_table(["adapter", "role", "type", "state", "counters"], rows, "lllll")
    for each, _ in adapters:
        if each.note:
            print(printable(f"{each.name}, note: {each.note}"))
        if each.error:
            print(printable(f"{each.name}, last error: {each.error}"))


def queue_fill(status: Status) -> str:
    fill = f"{status.queue_used / max(1, status.queue_size):.0%}"
    return fill if status.widened == 1 else f"{fill}, deviation x{status.widened}"


def spool_fill(status: Status) -> str:
    if not status.spool_used:
        return "empty"
    share = f", {status.spool_used / status.spool_size:.0%}" if status.spool_size else ""
    return f"{ceil(status.spool_used / 1024):,} KB to send{share}, from {describe_duration(status.spool_age)} ago"


def print_status(status: Status) -> None:
    cause = RESET_CAUSES.get(status.reset_cause, "a reset")
    spool = f"spool of {status.spool_size // 1024:,} KB: {spool_fill(status)}\n" * bool(
        status.spool_size or status.spool_used
    )
    print(
        f"up {describe_duration(status.uptime)} since {cause}, free heap {status.free_heap:,} bytes"
        f", longest pass {status.longest_pass_us / 1000:.1f} ms\n"
        f"queue of {status.queue_size:,} bytes at {queue_fill(status)}; {status.dropped_frames:,} frames dropped\n"
        f"{spool}"
        f"rejected on the line: {status.rejected_frames:,} frames, {status.rejected_commands:,} commands\n"
    )
    if link := radio_of(status):
        trouble = f"; its last trouble: {link.error}" if link.error else ""
        print(printable(f"Wi-Fi at {signal_of(link)}, with {link.counters['rejoins']:,} rejoins{trouble}") + "\n")
    print_adapters(status)
