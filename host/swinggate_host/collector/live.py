"""The table that `collect` shows on a terminal."""

import sqlite3
from contextlib import suppress

from rich.console import Group
from rich.table import Table
from rich.text import Text

from swinggate_common.terminal import printable
from swinggate_host.collector.display import latest_values, queue_fill, spool_fill
from swinggate_host.collector.loop import Loop


def port_rows(loop: Loop) -> list[list[str]]:
    collector, rows = loop.collector, []
    for port in sorted({*loop.open_ports, *loop.absent}):
        session = collector.sessions.get(port)
        if not session or not (link := session.link):
            rows.append([port, "", "listening" if session else "waiting for the port", "", "", ""])
            continue
        if link.refusal or collector.failure:
            state = "refused" if link.refusal else "cannot store"
        else:
            state = "quiet" if collector.watch.is_quiet(link.name) else "collecting"
            if link.status and link.status.spool_used and state == "collecting":
                state = f"backlog: {spool_fill(link.status)}"
        counts = (f"{each[link.name] * link.admitted:,}" for each in (collector.stored, collector.lost))
        rows.append([port, link.name, state, *counts, queue_fill(link.status) if link.status else ""])
    return rows


def live_view(loop: Loop, height: int) -> Group:
    ports, values = port_rows(loop)[:height], []
    with suppress(sqlite3.DatabaseError):  # the collector reports it
        values = latest_values(loop.collector.connection, max(0, height - len(ports) - 4))
    return Group(
        _table(["port", "gateway", "state", "points", "lost", "queue"], ports),
        "",
        _table(["gateway", "signal", "value", "quality", "UTC"], values) if values else "",
    )


def _table(headings: list[str], rows: list[list[str]]) -> Table:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell or ""), no_wrap=True) for cell in row))
    return table
