"""Values for a table's keys. The schema gives those of choices, flags, durations and nested tables, and these the rest.

A key is looked up as `type.key`, and then alone. A value is a tuple to choose from, or a function of the Drawing and
the table so far, which gives None to leave the key out.
"""

from decimal import Decimal
from pathlib import Path

from tests.generated import expressions

PLUGINS = Path(__file__).with_name("plugins.py")
USUAL_ODDS = 0.15
DURATIONS = ("200ms", "500ms", "1s", "3s")
NAMES = ("level", "flow", "heading", "state", "speed", "energy", "Oil temp", "mode")
PHASORS = {
    f"{part}{phase}": {"unit": unit, "meta": {"phase": phase}}
    for phase in "abc"
    for part, unit in (("v", "V"), ("angle_", "deg"))
}


def numbers(text):
    return tuple(Decimal(word) if "." in word else int(word) for word in text.split())


def only_if(test, values):
    return lambda drawing, table: drawing.pick(values, table) if test(drawing, table) else None


def is_number(drawing, table):
    return table.get("kind", "number") == "number" and "bit" not in table


def unless(other, values):
    return only_if(lambda _, table: other not in table, values)


def in_format(formats, values):
    return only_if(lambda drawing, _: drawing.adapter.get("format", "fields") in formats, values)


def selection(drawing, _):
    signals = drawing.some(drawing.signals(), 3)
    spellings = [(each.name, each.name, each.asset.name, f"*.{each.point}") for each in signals]
    return [drawing.random.choice(each) for each in spellings]


def door_selection(drawing, _):
    taken = {signal for channel in drawing.builder.channels if channel.description.door for signal in channel.signals}
    free = [signal for signal in drawing.signals() if signal not in taken and not signal.in_report]
    return [signal.name for signal in drawing.some(free, drawing.random.choice((1, 4, 30, 30)))]


def deviation(drawing, table):
    choices = numbers("0.005 0.05 0.5 0.5 2 2 10")
    if drawing.random.random() < 0.7:
        return drawing.random.choice(choices)
    return {name: drawing.random.choice(choices) for name in table.get("signals", ())}


def carried(drawing, table):
    chosen = [signal for signal in drawing.signals() if signal.name in table.get("signals", ())]
    others = [signal for signal in chosen[0].asset.signals if signal not in chosen] if len(chosen) == 1 else []
    return [signal.point for signal in drawing.some(others, 2)] or None


def phasor_parts(drawing, table):
    signals = [signal for signal in drawing.signals() if signal.kind == "number"]
    unit = drawing.random.choice(signals).unit if signals and "magnitudes" not in table else None
    alike = [signal.name for signal in signals if unit in (None, signal.unit)]
    return drawing.random.sample(alike, 3) if len(alike) > 2 else None


def lacks_phasors(drawing, _):
    return not any("phase" in signal.meta for signal in drawing.signals())


def uart_pin(key):
    def draw(drawing, table):
        if drawing.role == "output" and table.get("port") != "uart":
            return None
        board = drawing.builder.board
        wiring = getattr(board, f"uart_{key}")
        return drawing.free_pin(wiring[str(drawing.uart)] if wiring else sorted({*board.gpio} - {*board.input_only}))

    return draw


def input_pin(drawing, _):
    return drawing.free_pin(sorted({*drawing.builder.board.gpio} - {*drawing.builder.board.adc}))


def clearing(drawing, table):
    band = drawing.random.choice(numbers("0 0.5 3"))
    return table["above"] - band if "above" in table else table["below"] + band if "below" in table else None


def trigger(drawing, _):
    signal = drawing.random.choice(drawing.signals())
    test = {"number": " > 25", "boolean": "", "text": ' == "running"'}[signal.kind]
    return f"`{signal.name}`{test}"


def plugin_class(drawing, table):
    on_frames = drawing.role == "action" and table.keys() & {"frame_rate", "frame_interval", "lag"}
    return "FrameAction" if on_frames else drawing.role.title()


def port(drawing, _):
    return "uart" if drawing.has_output_on_usb() or drawing.random.random() < 0.2 else None


VALUES = {
    # The file, and any adapter
    "tick": ("1us", "100us", "10ms"),
    "name": lambda drawing, _: drawing.new_name(),
    "each": lambda drawing, table: drawing.children(table),
    "signals": selection,
    "sources": lambda drawing, _: [signal.source for signal in drawing.some(drawing.signals(), 2)],
    "where": ('kind == "number"', 'unit != "V"', 'area == "north" or kind != "text"'),
    "group_by": ("asset", "signal", "source", "kind"),
    "asset": lambda drawing, _: drawing.asset.name,
    "meta": ({"area": "north"}, {"area": "south", "line": 2}),
    # Inputs
    "period": ("100ms", "200ms", "200ms", "500ms", "1s"),
    "adc.period": ("8ms", *("100ms", "250ms") * 6),
    "timeout": ("2500ms", "5s"),
    "columns": lambda drawing, table: dict.fromkeys(list(table.get("points", ()))[:1], "recorded"),
    "rx": uart_pin("rx"),
    "tx": uart_pin("tx"),
    "uart": only_if(lambda drawing, table: drawing.role == "input" or "port" in table, lambda each, _: each.uart),
    "baud": only_if(lambda drawing, table: drawing.role == "input" or "port" in table, (57600, 115200, 921600)),
    "pin": lambda drawing, _: drawing.free_pin(drawing.builder.board.adc),
    "digital.pin": input_pin,
    "pulse.pin": input_pin,
    "debounce": ("0s", "10us", "5ms", "50ms"),
    "per_pulse": numbers("0.001 0.01 2.5"),
    "direction": lambda drawing, _: drawing.free_pin(drawing.builder.board.gpio),
    "oversample": (1, 2, 4),
    "reference": numbers("3.0 2.5"),
    "shunt": (120, 100),
    "calibration": ([[4, 0], [20, 10]], [[0, 100], [4095, -100]], [[0, 0], [1, 30], [10, 35], [2000, 5], [4095, 60]]),
    "separator": in_format(("fields", "pairs"), (";", " ", "\t")),
    "assign": in_format(("pairs", "block"), (":", "=")),
    "checksum_key": in_format(("block",), ("Sum",)),
    "field_count": in_format(("fields",), (30,)),
    "text.field": in_format(("fields",), lambda drawing, _: 2 + 3 * drawing.place),
    "prefix": only_if(
        lambda drawing, table: is_number(drawing, table) and drawing.adapter.get("format") != "block", ("R", "No.")
    ),
    "suffix": only_if(
        lambda drawing, table: is_number(drawing, table) and drawing.adapter.get("format") != "block", ("kg", "°C")
    ),
    "text.request": only_if(lambda _, table: "period" in table, ("P\r\n",)),
    "binary.request": only_if(lambda _, table: "period" in table, ("FF 01 86",)),
    "key": in_format(("pairs", "block", "json"), lambda drawing, _: f"K{drawing.place}"),
    "longest": (200, 1024),
    "sentence": ("GGA", "RMC", "MWV", "PUMP"),
    "nmea.field": lambda drawing, _: 2 + 3 * drawing.place,
    "encoding": only_if(is_number, ("plain", "degrees", "clock")),
    "when": ({"1": "R"}, {"1": "T"}),
    "start": ("42 4D", [0xAA]),
    "end": ("0D 0A", "AB"),
    "length": (52, 60),
    "binary.length_field": unless("length", ({"offset": 2}, {"offset": 2, "size": 2, "add": 4})),
    "checksum_from": (1, 2),
    "binary.offset": lambda drawing, _: 4 + 8 * drawing.place,
    "reply_timeout": ("100ms", "500ms"),
    "pause": ("5ms",),
    "modbus.period": ("500ms", "1s", "2s"),
    "id": lambda drawing, _: 1 + drawing.place,
    "max_gap": (2, 20),
    "max_count": (2, 5),
    "address": lambda drawing, _: 4 * drawing.place + drawing.random.choice((0, 0, 0, 200, 40000)),
    # Points
    "unit": ("V", "V", "m", "kWh", "deg", "deg"),
    "resolution": numbers("0.01 0.001 0.00001 0.25 1"),
    "wrap": numbers("360 24 6.283"),
    "min": only_if(is_number, numbers("-1000 0 2.5")),
    "max": only_if(is_number, numbers("45 1000 20000")),
    "kind": ("number", "text", "text", "boolean"),
    "max_labels": (2, 8),
    "scale": numbers("0.1 0.001 2 10"),
    "add": (-40, 100),
    "bit": (0, 3, 7),
    "invalid": (20, 255),
    "centre": (1_000_000,),
    # Filters
    "offset": numbers("32 -273.15"),
    "tolerance": numbers("0.1 2"),
    "by": ("-2s", "-300ms", "1s"),
    "time.point": lambda drawing, _: drawing.random.choice(drawing.asset.signals).name,
    "time.unit": ("1ms", "100ms"),
    "point": lambda drawing, _: drawing.new_name(),
    "max_age": ("2s", "unlimited"),
    "expression": expressions.anything,
    "drop.expression": expressions.rare_condition,
    "rules": expressions.rules,
    "default": ("other", "2.0"),
    "file": (str(PLUGINS),),
    "class": plugin_class,
    "options": lambda _, table: {name: point.get("kind", "number") for name, point in table.get("points", {}).items()},
    # Actions
    "door.signals": door_selection,
    "door": ("strict", "fitted", "fitted", "fitted", "classic"),
    "deviation": deviation,
    "min_interval": ("300ms",),
    "max_interval": ("3s", "10s"),
    "carry": carried,
    "inventory.asset": lambda drawing, _: drawing.prefer_labels().name,
    "data_set": lambda drawing, _: (
        drawing.random.choice(drawing.labels(drawing.asset.signals) or drawing.asset.signals).point
    ),
    "inventory.expression": unless("data_set", expressions.anything),
    "flush_size": (5, 15),
    "flush_interval": unless("flush_size", ("2s", "5s")),
    "time_resolution": ("10ms",),
    "max_categories": (2, 5, 12),
    "count": unless("window", (3, 10)),
    "frame_rate": numbers("0.5 2 3"),
    "frame_interval": unless("frame_rate", DURATIONS),
    "open_frames": (1, 3),
    "magnitudes": only_if(lacks_phasors, phasor_parts),
    "angles": only_if(lambda _, table: "magnitudes" in table, phasor_parts),
    "angle_resolution": numbers("0.01 1"),
    "above": numbers("20 25.5 30"),
    "below": unless("above", numbers("20 25.5 30")),
    "clear": clearing,
    "capture.when": trigger,
    # Outputs
    "port": port,
    "collector": lambda *_: None,  # only with port = "wifi"
    "queue": (512, 512, 1024, "2KB", "8KB"),
    "spool": (False,),
    "save_interval": ("3s", "8s", "20s"),
    "frame_size": (64, 200),
    "overflow": ("drop", "widen", "widen", "widen"),
    "latency": ("0s", "500ms", "1s", "12s"),  # over 10 s, it slows all else
    "snapshot_interval": ("1s", "3s"),
    "health_interval": ("3s", "20s"),
    "queue_points": (2, 32),
}

ODDS = {
    **dict.fromkeys(("name", "class", "options", "deviation", "port", "rx", "tx", "magnitudes", "angles"), 1),
    **dict.fromkeys(("points", "door.signals", "asset", "binary.length_field", "plugin.period"), 1),
    **dict.fromkeys(("period", "baud", "queue", "overflow", "flush_interval", "max_categories", "range.max"), 0.8),
    "save_interval": 0.7,
    "latency": 0.35,
    **dict.fromkeys(("format", "door", "length", "data_set", "expression", "frame_rate", "type", "flush_size"), 0.5),
    **dict.fromkeys(("above", "below", "clear", "debounce", "capture.signals"), 0.6),
    **dict.fromkeys(("signals", "unit", "kind", "function", "carry", "max_interval"), 0.35),
    **dict.fromkeys(("each", "sources", "where", "link.signals", "link.group_by", "raw", "min_interval"), 0.07),
    **{f"sequence.{key}": 0.05 for key in ("signals", "group_by")},
}
