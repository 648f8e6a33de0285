"""The flags that choose part of a store."""

import argparse


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--gateway", action="append", metavar="NAME", help="a name or glob; repeats (default: all)")
    add("--signal", action="append", metavar="NAME", help="a name, an asset or a glob; repeats (default: all)")
    add("--start", "--from", metavar="TIME", help="the first time, such as 2026-03-01T08:00; UTC unless it has a zone")
    add("--end", "--to", metavar="TIME", help="the time to stop before")
    add("--last", metavar="T", help="in place of --start: this long before --end, now, or a replay's end, such as 1h")
