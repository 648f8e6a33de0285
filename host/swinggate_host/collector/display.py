"""A gateway's health, for people."""

from collections import Counter
from dataclasses import replace

from swinggate_host.store.notes import AdapterStatus, Status
from swinggate_host.terminal import print_table, printable
from swinggate_host.units import describe_duration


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
        state = "running" if running == len(children) else f"{running} of {len(children)} running"
        whole = replace(
            children[0],
            running=running == len(children),
            errors=sum(child.errors for child in children),
            processed=sum(child.processed for child in children),
            skipped=sum(child.skipped for child in children),
            counters=dict(counters),
            note=next((child.note for child in children if child.note), ""),
            error=next((child.error for child in children if child.error), ""),
        )
        found.append((whole, state if running else "stopped"))
    return found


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
            print(printable(f"{each.name}, last rejected: {each.note}"))
        if each.error:
            print(printable(f"{each.name}, last error: {each.error}"))


def queue_fill(status: Status) -> str:
    fill = f"{status.queue_used / max(1, status.queue_size):.0%}"
    return fill if status.widened == 1 else f"{fill}, deviation x{status.widened}"


def print_status(status: Status) -> None:
    print(
        f"up {describe_duration(status.uptime)}, reset cause {status.reset_cause}, free heap {status.free_heap:,} bytes"
        f", longest pass {status.longest_pass_us / 1000:.1f} ms\n"
        f"queue of {status.queue_size:,} bytes at {queue_fill(status)}; {status.dropped_frames:,} frames dropped\n"
        f"rejected on the line: {status.rejected_frames:,} frames, {status.rejected_commands:,} commands\n"
    )
    print_adapters(status)
