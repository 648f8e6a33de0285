"""Gateway files that the planner accepts. Whether one fits its board's heap is for `check` to say.

`python -m tests.generated.gateways SEED [BOARD]` prints one.
"""

import json
import re
import sys
import tomllib
from copy import deepcopy
from decimal import Decimal
from fractions import Fraction
from itertools import count
from pathlib import Path
from random import Random

from swinggate_common.errors import UserError
from swinggate_host.adapters import TYPES
from swinggate_host.gateway_file import parse_gateway
from swinggate_host.model.boards import board_names
from swinggate_host.model.builder import Builder, Target
from swinggate_host.plan.planner import make_plan
from tests.generated.drawing import Drawing
from tests.generated.keys import VALUES

REPAIRS = 8
WEIGHTS = {"external": 0.15, "inventory": 2}  # a deployed `external` stays silent
PLACES = {"field", "offset", "address"}  # a sensor cannot put two points in one
SIGNAL_CHANGES = ("unit", "kind", "interpolation", "wrap", "resolution")


def gateway_text(seed, board=None):
    """Its first output is a link. The same seed and board always give the same text."""
    return drawn(seed, board).text


def growing(seed, board=None):
    """The texts of ever larger gateways, from `gateway_text` on, each with one more table. It has no end."""
    draft = drawn(seed, board)
    while True:
        yield draft.text
        while not draft.add(draft.random.choice(("input", "filter", "filter", "action", "action", "output"))):
            pass


def drawn(seed, board=None):
    random = Random(f"gateway {seed}")
    any_board = random.choice(board_names())
    draft = Draft(random, board or any_board)
    while not any(table["type"] != "external" for table in draft.content["input"]):
        draft.add("input")
    for role, counts in (("input", (0, 0, 1, 2)), ("filter", (0, 1, 2, 3)), ("action", (0, 1, 1, 2))):
        for _ in range(random.choice(counts)):
            draft.add(role)
    for _ in range(random.choice((0, 1, 1, 1, 1, 2))):
        draft.add("action", "door")
    while not draft.add("output", "link"):
        pass
    for _ in range(random.choice((0, 1, 2))):
        draft.add("output")
    if any(table["type"] == "inventory" for table in draft.content["action"]):
        draft.add("output", "text")  # which names the categories on the board
    return draft


def gateway_of(text):
    return parse_gateway(tomllib.loads(text, parse_float=Decimal))


class Draft:
    """A gateway file that stays valid as it is added to. `gateway` and `plan` are those of its latest content."""

    def __init__(self, random, board):
        self.random, self.names = random, count(1)
        self.content = {"name": "site", "board": board, "watchdog": random.random() < 0.9}
        if random.random() < 0.3:
            self.content["tick"] = random.choice(VALUES["tick"])
        self.content |= {"input": [], "filter": [], "action": []}
        self.builder = Builder("site", board, Fraction(1, 1000), Path(), Target())

    @property
    def text(self):
        lines = [f"{key} = {_toml(value)}" for key, value in self.content.items() if key not in TYPES]
        for role in TYPES:
            for table in self.content.get(role, ()):
                lines += ["", f"[[{role}]]", *_lines(table)]
        return "\n".join([*lines, ""])

    def add(self, role, type_name=None):
        """Says whether the table that it drew could join."""
        types = list(TYPES[role])
        type_name = type_name or self.random.choices(types, [WEIGHTS.get(each, 1) for each in types])[0]
        table = Drawing(self.random, self.builder, role, type_name, self.names).draw()
        content = self.content | {role: [*self.content.get(role, ()), table]}
        for _ in range(REPAIRS):
            complaint = self._adopt(content)
            if not complaint or not _remove_culprit(table, f"{role}[{table['name']}]", complaint):
                return not complaint
        return False

    def change_signals(self):
        """As between two deploys: points and doors change, come and go. The link stays as it is."""
        changes, before = self.random.randint(2, 5), self.content
        for _ in range(5 * changes):
            content = deepcopy(self.content)
            self._change(content)
            changes -= content != self.content and not self._adopt(content)
            if changes <= 0 and self.content != before:
                return

    def _change(self, content):
        random = self.random
        table = random.choice(content["input"])
        drawing = Drawing(random, self.builder, "input", table["type"], self.names)
        points = _points_of(table)
        name = random.choice(list(points))
        doors = [each for each in content["action"] if each["type"] == "door"]
        match random.choice((*SIGNAL_CHANGES, *SIGNAL_CHANGES, "door", "door", "no door", "add", "remove")):
            case "add":
                taken = {(key, point[key]) for point in points.values() for key in PLACES & point.keys()}
                for new, point in _points_of(drawing.draw()).items():
                    if not any((key, point[key]) in taken for key in PLACES & point.keys()):
                        points.setdefault(new, point)
            case "remove":
                del points[name]
            case "no door" if doors:
                content["action"].remove(random.choice(doors))
            case "door" if doors:
                random.choice(doors).update({key: drawing.pick(VALUES[key], {}) or 1 for key in ("door", "deviation")})
            case "door" | "no door":
                content["action"].append(Drawing(random, self.builder, "action", "door", self.names).draw())
            case key if key in points[name] and random.random() < 0.5:
                del points[name][key]
            case key:
                points[name][key] = random.choice(VALUES.get(key, ("step",)))
                points[name].pop("encoding", None)
        if "options" in table:
            table["options"] = VALUES["options"](drawing, table)

    def _adopt(self, content):
        """Or else returns the planner's complaint."""
        try:
            gateway = parse_gateway(content)
            plan = make_plan(gateway)
        except UserError as error:
            return str(error)
        self.content, self.gateway, self.plan, self.builder = content, gateway, plan, plan.builder
        return None


def _points_of(table):
    return table["points"] if "points" in table else next(iter(table["slaves"].values()))["points"]


def _remove_culprit(table, place, complaint):
    """An error starts with the key that it is about. Says whether that was in this table."""
    path = complaint.partition(": ")[0]
    if not path.startswith(f"{place}."):
        return False
    *parents, key = path.removeprefix(f"{place}.").split(".")
    if "each[" in path:
        parents, key = [], "each"
    for parent in parents:
        table = table.get(parent, {})
    return key not in ("name", "class", "options") and table.pop(key, None) is not None


def _lines(table, prefix=""):
    for key, value in table.items():
        if key in ("points", "slaves") and value:
            yield from _lines(value, f"{key}.")
        else:
            yield f"{prefix}{_key(key)} = {_toml(value)}"


def _key(key):
    return key if re.fullmatch(r"\w+", key) else json.dumps(key)


def _toml(value):
    match value:
        case dict():
            return "{" + ",".join(f" {_key(key)} = {_toml(item)}" for key, item in value.items()) + " }"
        case list():
            return f"[{', '.join(map(_toml, value))}]"
        case Decimal():
            return f"{value:f}"
    return json.dumps(value)


if __name__ == "__main__":
    print(gateway_text(int(sys.argv[1]), *sys.argv[2:]), end="")
