"""The one front end. A report holds its data and the plotting library; the live page asks its server for them."""

import html
import json
from dataclasses import dataclass, field
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from swinggate_common.errors import Failure, UserError
from swinggate_common.files import STANDARD_OUTPUT, writing

SCRIPTS = ("times.js", "series.js", "figures.js", "plot.js", "cards.js", "page.js")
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
    # With no `<` in it, nothing in the data can end its script element.
    data = as_json(sections).replace("<", "\\u003c")
    library = plotting_library().read_text("utf-8")
    head = f'<script id="data" type="application/json">{data}</script>\n<script>{library}</script>'
    page = page_of(title, head, _own("report.js"), "script-src 'unsafe-inline'")
    with writing(path) as file:
        file.write(page.encode(errors="replace"))


def page_of(title: str, head: str, source: str, policy: str) -> str:
    """`source` is the script that feeds it, `head` the elements that this needs, and `policy` what they may load."""
    script = "\n".join([*map(_own, SCRIPTS), source])
    parts = {"title": html.escape(title), "style": _own("page.css"), "head": head, "script": script, "policy": policy}
    return Template(_own("page.html")).substitute(parts)


def as_json(content: object) -> str:
    return json.dumps(content, default=vars, separators=(",", ":"), allow_nan=False)


def plotting_library() -> Path:
    """Found without importing the package, which is slow and of no use here."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise Failure("pages need plotly, which is not installed. Run: pip install plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def _own(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
