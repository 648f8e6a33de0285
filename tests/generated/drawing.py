"""Draws one adapter's table from its JSON Schema, to join the gateway that a builder holds."""

from functools import cache

from swinggate_host.adapters import settings_class
from tests.generated.keys import DURATIONS, NAMES, ODDS, PHASORS, USUAL_ODDS, VALUES

DRAWN_FIRST = ("type", "kind", "bit", "port")  # other keys depend on these
DRAWN_LAST = ("class", "options", "columns", "each")
ON_PINS = ("adc", "digital", "pulse")
OWN_IN_A_CHILD = ("rx", "tx", "uart", "direction", "points", "slaves", "options", "columns", "point", "signals")


@cache
def schema_of(model):
    return model.model_json_schema()


class Drawing:
    def __init__(self, random, builder, role, type_name, names):
        """`names` gives a new number for each name."""
        self.random, self.builder, self.role, self.type, self.names = random, builder, role, type_name, names
        self.pins = set()
        self.place = 0  # of the point or slave being drawn
        self.adapter = {}
        self.is_child = False
        self.schema = schema_of(settings_class(role, type_name))
        free = [each for each in builder.board.uarts if f"UART {each}" not in builder.pins.users]
        self.uart = random.choice(free or builder.board.uarts)
        self.asset = random.choice(self.signals()).asset if builder.assets else None

    def draw(self):
        return self.table(self.schema, self.adapter)

    def table(self, schema, table):
        properties, required = schema["properties"], schema.get("required", ())
        for key in sorted(properties, key=lambda key: (key in DRAWN_LAST) - (key in DRAWN_FIRST)):
            odds = ODDS.get(f"{self.type}.{key}", ODDS.get(key, USUAL_ODDS))
            if key in required or self.random.random() < odds:
                values = VALUES.get(f"{self.type}.{key}", VALUES.get(key))
                value = self.pick(values, table) if values else self.by_schema(key, properties[key])
                if value is not None:
                    table[key] = value
        return table

    def pick(self, values, table):
        return values(self, table) if callable(values) else self.random.choice(values)

    def by_schema(self, key, schema):
        match schema:
            case {"const": value}:
                return value
            case {"enum": values}:
                return self.random.choice(values)
            case {"anyOf": [first, *_]}:
                return self.by_schema(key, first)
            case {"$ref": path}:
                return self.table(self.schema["$defs"][path.rpartition("/")[2]], {})
            case {"type": "boolean"}:
                return not schema.get("default", self.random.random() < 0.5)
            case {"type": "string"} if schema.get("title") == "duration":
                return self.random.choice(DURATIONS)
            case {"type": "integer", "minimum": least, "maximum": most}:
                return self.random.randint(least, min(most, least + 8))
            case {"type": "array", "items": {"enum": values}}:
                return self.some(values, 4)
            case {"type": "object", "additionalProperties": {} as inner}:
                return self.named_tables(key, inner)
        raise NotImplementedError(f"give {self.role} {self.type!r} values for {key!r} in tests/generated/keys.py")

    def named_tables(self, key, schema):
        if key != "points":
            fixed = {self.new_name(): {} for _ in range(self.random.randint(1, 2))}
        elif self.role == "input" and self.type not in ON_PINS and self.random.random() < 0.1:
            fixed = PHASORS
        else:
            fixed = {
                name: {} for name in self.some(NAMES, 5 if self.role == "input" and self.type not in ON_PINS else 2)
            }
        tables = {}
        for place, (name, given) in enumerate(fixed.items()):
            self.place = place
            drawn = self.by_schema(key, schema)
            if given:
                drawn = {key: drawn[key] for key in drawn.keys() - {"kind", "bit", "function", "wrap", "resolution"}}
            tables[self.new_name() if self.role == "filter" else name] = dict(sorted(drawn.items())) | given
        return tables

    def children(self, table):
        """The table as it is, and one that differs."""
        if self.is_child:
            return None
        other = Drawing(self.random, self.builder, self.role, self.type, self.names)
        other.is_child, other.pins = True, self.pins
        other.uart = next((each for each in self.builder.board.uarts if each != self.uart), self.uart)
        return [{}, {key: value for key, value in other.draw().items() if key in OWN_IN_A_CHILD}]

    def new_name(self):
        return f"{self.type}_{next(self.names)}"

    def some(self, things, most):
        return self.random.sample(things, min(len(things), self.random.randint(1, most)))

    def signals(self):
        visible = [signal for signal in self.builder.signals if not signal.hidden]
        return [signal for signal in visible if signal.asset.is_input or self.role != "filter"]

    def labels(self, signals):
        return [signal for signal in signals if signal.kind == "text" and not signal.hidden]

    def prefer_labels(self):
        """Moves to an asset that has some, if any has."""
        self.asset = self.random.choice(self.labels(self.signals()) or self.asset.signals).asset
        return self.asset

    def free_pin(self, pins):
        free = [pin for pin in pins if f"pin {pin}" not in self.builder.pins.users and pin not in self.pins]
        self.pins.add(pin := self.random.choice(free or pins))
        return pin

    def has_output_on_usb(self):
        return self.builder.pins.users.get("the USB port", "").startswith(("output[link_", "output[text_"))
