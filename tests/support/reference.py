"""Writes the reference page and the JSON Schema from the settings classes: python -m tests.support.reference"""

import inspect
import json
from fractions import Fraction
from pathlib import Path

from swinggate_common.units import format_duration, format_number
from swinggate_host.adapters import TYPES, settings_class
from swinggate_host.gateway_file import Header, model_within
from swinggate_host.model.settings import AdapterSettings, Input, Selecting
from swinggate_host.plan.schema import gateway_schema

ROOT = Path(__file__).parents[2]
OPENING = """\
# Gateway file reference

Every key of a gateway file. [gateway-file.md](gateway-file.md) explains how they work together.
`python -m tests.support.reference` writes this page from the classes that check the file.
"""
SHARED = {AdapterSettings: "Every adapter", Input: "Every input", Selecting: "Selecting signals"}
KINDS = {"string": "text", "integer": "whole number", "boolean": "true or false", "array": "list", "object": "table"}


def generated_files() -> dict[Path, str]:
    return {
        ROOT / "docs" / "reference.md": reference_page(),
        ROOT / "boards" / "gateway.schema.json": json.dumps(gateway_schema(), indent=1) + "\n",
    }


def reference_page() -> str:
    parts = [OPENING, "## The top of the file\n", *tables(Header, set())]
    parts.append("## Keys that adapters share\n")
    for model, title in SHARED.items():
        parts += [f"### {title}\n", *tables(model, set() if model is AdapterSettings else AdapterSettings.model_fields)]
    for role, names in TYPES.items():
        parts.append(f"## `[[{role}]]`\n")
        for name in names:
            model = settings_class(role, name)
            shared = {key for base in SHARED if issubclass(model, base) for key in inherited(model, base)}
            selects = " It takes the keys for [selecting signals](#selecting-signals)." * issubclass(model, Selecting)
            about = " ".join((inspect.getdoc(model) or "").split("\n\n")[0].split())
            parts += [f"### {role.title()} `{name}`\n", f"{about}{selects}\n", *tables(model, shared | {"type"})]
    return "\n".join(parts)


def inherited(model, base):
    return [key for key, field in base.model_fields.items() if model.model_fields[key].description == field.description]


def tables(model, omitted, path=""):
    """Its own table, then one for each kind of table within it."""
    properties = model.model_json_schema()["properties"]
    lines, inner = ["| Key | Value | Default | Meaning |", "|---|---|---|---|"], []
    for name, field in model.model_fields.items():
        if name not in omitted:
            key = field.alias or name
            kind, meaning = kind_of(properties[key]), " ".join((field.description or "").split())
            cells = (f"`{key}`", kind, default_of(field, kind), meaning)
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
            if within := model_within(field.annotation):
                own = f"{path}{key}.NAME" if "additionalProperties" in properties[key] else f"{path}{key}"
                inner += [f"In `{own}`:\n", *tables(within, set(), f"{own}.")]
    return ["\n".join(lines) + "\n", *inner]


def kind_of(schema):
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(kind_of(each) for each in schema["anyOf"] if each.get("type") != "null"))
    if "enum" in schema:
        return ", ".join(f"`{json.dumps(each)}`" for each in schema["enum"])
    if schema.get("title") in ("duration", "size"):
        return schema["title"]
    types = schema.get("type", "object")
    return " or ".join(KINDS.get(each, each) for each in ([types] if isinstance(types, str) else types))


def default_of(field, kind):
    default = field.default
    if field.is_required():
        return "required"
    if isinstance(default, Fraction):
        return f'`"{format_duration(default)}"`' if kind == "duration" else f"`{format_number(default)}`"
    return f"`{json.dumps(default)}`" if isinstance(default, str | int) and default != "" else ""


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content, encoding="utf-8", newline="\n")
