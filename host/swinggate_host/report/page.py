"""Puts a report's data, style and scripts in one file."""

import html
import json
from dataclasses import dataclass, field
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from swinggate_common.errors import Failure, UserError
from swinggate_common.files import replacing

SCRIPTS = ("series.js", "plots.js", "page.js")


@dataclass
class Table:
    title: str
    headings: list[str]
    rows: list[list[str | float | None]]
    remark: str = ""


@dataclass
class Section:
    """One gateway. Its signals, gauges and inventories are what their views' `content` gives."""

    name: str
    span: tuple[int | None, int | None] = (None, None)  # the times asked for, in microseconds
    facts: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    signals: list[dict[str, Any]] = field(default_factory=list)
    inventories: list[dict[str, Any]] = field(default_factory=list)
    gauges: list[dict[str, Any]] = field(default_factory=list)  # its health over time
    tables: list[Table] = field(default_factory=list)


def check_page_name(path: Path) -> None:
    """A browser shows no other file as a page, and a slip such as `--report data.csv` would replace that file."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{path}: a report is a web page. End its name with .html.")


def write_page(path: Path, title: str, sections: list[Section]) -> None:
    own = files(__package__)
    # With no `<` in it, nothing in the data can end its script element.
    data = json.dumps(sections, default=vars, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    page = Template(own.joinpath("page.html").read_text("utf-8")).substitute(
        title=html.escape(title),
        style=own.joinpath("page.css").read_text("utf-8"),
        data=data,
        library=_plotting_library(),
        script="\n".join(own.joinpath(name).read_text("utf-8") for name in SCRIPTS),
    )
    with replacing(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def _plotting_library() -> str:
    """Found without importing the package, which is slow and of no use here."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise Failure("reports need plotly, which is not installed. Run: pip install plotly")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")
