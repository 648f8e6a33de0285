"""The one front end. A report holds its data, and the live page asks its server for them."""

import html
import json
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from swinggate_common.errors import UserError
from swinggate_common.files import STANDARD_OUTPUT, writing

SCRIPTS = ("times.js", "series.js", "drawing.js", "figures.js", "plot.js", "cards.js", "page.js")
Cell = str | float | dict[str, int] | None  # {"time": microseconds} is shown in the viewer's zone


@dataclass
class Table:
    title: str
    headings: list[str]
    rows: list[list[Cell]]
    remark: list[Cell] = field(default_factory=list)  # its parts


@dataclass
class Section:
    """One gateway. Its signals, gauges and inventories are what their views' `content` gives."""

    name: str
    span: tuple[int | None, int | None] = (None, None)  # the times asked for, in microseconds
    facts: dict[str, str] = field(default_factory=dict)
    alerts: list[str] = field(default_factory=list)  # the facts that are bad news
    warnings: list[str] = field(default_factory=list)
    signals: list[dict[str, Any]] = field(default_factory=list)
    inventories: list[dict[str, Any]] = field(default_factory=list)
    gauges: list[dict[str, Any]] = field(default_factory=list)  # its health over time
    tables: list[Table] = field(default_factory=list)


def check_page_name(path: Path) -> None:
    """A browser shows no other file as a page, and a slip such as `--report data.csv` would replace that file."""
    if path != STANDARD_OUTPUT and path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{path}: a report is a web page. End its name with .html.")


def write_page(path: Path, title: str, sections: list[Section]) -> None:
    with writing(path) as file:
        file.write(page_of(title, _own("report.js"), sections))


def page_of(title: str, source: str, sections: list[Section] | None = None) -> bytes:
    """`source` is the script that feeds it. With no sections of its own, it may ask its server."""
    page = Template(_own("page.html")).substitute(
        title=html.escape(title),
        reaches="'self'" if sections is None else "'none'",
        style=_own("page.css"),
        data=as_json(sections).replace("<", "\\u003c"),  # so that nothing in them can end their element
        licence=_own("d3/LICENSE"),
        library=_own("d3/d3.min.js"),
        script="\n".join([*map(_own, SCRIPTS), source]),
    )
    return page.encode(errors="replace")


def as_json(content: object) -> str:
    return json.dumps(content, default=vars, separators=(",", ":"), allow_nan=False)


def _own(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
