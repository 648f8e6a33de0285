"""Reads a gateway file, and checks each value. The planner then checks the whole."""

import re
import tomllib
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from swinggate_common.errors import UserError, suggest
from swinggate_common.units import as_written
from swinggate_host.adapters import TYPES, settings_class
from swinggate_host.model.parts import Role
from swinggate_host.model.settings import AdapterSettings, Period, Settings, Text
from swinggate_sim.text import read_text

LARGEST_FILE = 1 << 20
# In a gateway file's words, by the start of Pydantic's name for the error.
FORMS = {
    **dict.fromkeys(("dict", "model"), "a table"),
    **dict.fromkeys(("list", "tuple"), "a list"),
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text in quotes",
}
Model = TypeVar("Model", bound=BaseModel)


class Header(Settings):
    """The keys at the top of a gateway file."""

    name: Text
    """The gateway's identity. A store files data under it, so give each board its own."""
    board: str = "pico"
    """The kind of board."""
    tick: Period | None = None
    """The step of its times, from 1us to 1s. The default is 1ms, or finer if an input needs it."""
    watchdog: bool = True
    """Restart the board if its loop stalls for 8 seconds."""


@dataclass
class Entry:
    """One adapter's table, or one child of a collection."""

    role: Role
    name: str
    key: str  # where it stands in the file
    settings: AdapterSettings
    implied: bool = False  # the link of a file that names no output


@dataclass
class GatewayFile:
    header: Header
    entries: list[Entry]
    path: Path | None = None


def load_gateway(path: Path) -> GatewayFile:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UserError("a gateway file can be 1 MB at most. Is this the right file?")
        return read_gateway(read_text(path), path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. `swinggate init` writes a gateway file.") from None
    except RecursionError:
        raise UserError(f"{path}: its lists or tables are nested too deeply.") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def read_gateway(text: str, path: Path | None = None) -> GatewayFile:
    try:
        content = tomllib.loads(text, parse_float=Decimal)
    except (ValueError, ArithmeticError) as error:
        # Escapes show what an editor hides, such as a curly quote or a space that is not one.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].rstrip("\r")[:100] if place else ""
        raise UserError(f"this is not valid TOML: {error}" + (f". Mend the line {line!a}" if line else ".")) from None
    if not content:
        raise UserError("it is empty. `swinggate init --force` writes a starter.")
    return parse_gateway(content, path)


def parse_gateway(content: dict[str, Any], path: Path | None = None) -> GatewayFile:
    top = {key: value for key, value in content.items() if key not in TYPES}
    for key in (key for key in top if key not in Header.model_fields):
        raise UserError(f"{key}: unknown key. {suggest(key, [*Header.model_fields, *TYPES])}")
    header = validate(Header, top, "")
    entries: list[Entry] = []
    for role in get_args(Role):
        tables = content.get(role, [{"type": "link"}] if role == "output" else [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise UserError(f"{role}: start each {role} with [[{role}]], in double brackets.")
        for position, table in enumerate(tables, 1):
            entries += _entries(role, table, position, {entry.name for entry in entries})
    if "output" not in content:
        entries[-1].implied = True
    if not any(entry.role == "input" for entry in entries):
        raise UserError("input: there is none. Add an [[input]] table.")
    return GatewayFile(header, entries, path)


def _entries(role: Role, table: dict[str, Any], position: int, taken: set[str]) -> list[Entry]:
    key = f"{role}[{table.get('name') or position}]"
    type_name = table.get("type")
    if not isinstance(type_name, str) or type_name not in TYPES[role]:
        problem = "missing" if type_name is None else f"there is no {role} {type_name!r}"
        raise UserError(f"{key}.type: {problem}. {suggest(str(type_name), TYPES[role])}")
    name = str(table.get("name", type_name))
    while name in taken:
        if "name" in table:
            raise UserError(f"{key}.name: another adapter has this name. Give each its own.")
        name = f"{name}{position}"
    model = settings_class(role, type_name)
    children = table.get("each")
    if not children or not isinstance(children, list) or not all(isinstance(child, dict) for child in children):
        return [Entry(role, name, key, validate(model, table | {"name": name}, key))]
    entries = []
    for number, child in enumerate(children, 1):
        child_key = f"{key}.each[{number}]"
        if "each" in child:
            raise UserError(f"{child_key}.each: a child cannot be a collection. List every child in the outer `each`.")
        settings = table | {"name": f"{name}{number}", "each": []} | child
        entries.append(Entry(role, name, child_key, validate(model, settings, child_key)))
    return entries


def validate(model: type[Model], content: dict[str, Any], key: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as failure:
        errors = [error | {"loc": _written_path(content, error)} for error in failure.errors()]
    # A misspelt key also shows as a missing one. Of a key's several forms, the one that got furthest was meant.
    error: Any = min(errors, key=_relevance)
    path = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    if error["type"] == "extra_forbidden":
        problem = f"unknown key. {suggest(str(error['loc'][-1]), _keys_at(model, error['loc'][:-1]))}"
    elif error["type"] == "missing":
        problem = "missing. Add this key." if isinstance(error["loc"][-1], str) else "missing. The list is too short."
    elif error["type"] == "value_error":
        problem = error["msg"].removeprefix("Value error, ").rstrip(".") + "."
    else:
        wanted = (
            FORMS.get(error["type"].split("_")[0]) if error["type"].endswith(("_type", "_parsing", "_float")) else None
        )
        should = f"it should be {wanted}" if wanted else re.sub("^[A-Za-z]+ should", "it should", error["msg"])
        problem = f"{re.sub(' after validation.*', '', should)}, not {as_written(error['input'])}."
    raise UserError(f"{(key + path).lstrip('.')}: {problem}")


def _written_path(content: Any, error: Any) -> tuple[int | str, ...]:
    """Pydantic's location, less the names that it gives to the forms of a key."""
    path = []
    for part in error["loc"]:
        if isinstance(content, dict | list) and part in (content if isinstance(content, dict) else range(len(content))):
            path.append(part)
            content = content[part]
    return (*path, error["loc"][-1]) if error["type"] == "missing" else tuple(path)


def _relevance(error: Any) -> tuple[object, ...]:
    return error["type"] != "extra_forbidden", -len(error["loc"]), error["type"].endswith("_type")


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for part in location:
        if part in model.model_fields:
            model = model_within(model.model_fields[str(part)].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_within, get_args(annotation))), None)
