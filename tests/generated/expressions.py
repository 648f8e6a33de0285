"""Expressions over a drawing's signals."""

NUMBERS = (
    "{a} * 1.852",
    "{a} + {b}",
    "{a} * {b} / 1000",
    "{a} / ({b} - 20)",
    "abs({a} - {b})",
    "floor({a} / 10) * 10",
    "max({a}, {b}, 5)",
    "sqrt({a})",
    "hypot({a}, {b})",
    "{a} % 7",
    "{a} if {b} > 25 else -{a}",
    "10 * sin({a} / 8)",
)
CONDITIONS = ("{a} > 25", "{a} < {b}", "10 < {a} <= 30", "not {a} > 15 or {b} > 40")
TEXTS = ('"high" if {a} > 25 else "1.50"',)
OF_TEXT = ('{a} == "idle"', '{a} != "running"')


def _filled(drawing, templates):
    """The first signal is of the drawing's asset, and the second may be of any that the adapter can read."""
    random = drawing.random
    first = random.choice([signal for signal in drawing.asset.signals if not signal.hidden])
    others = drawing.signals() if drawing.type != "inventory" and random.random() < 0.4 else drawing.asset.signals
    second = random.choice([each for each in others if each.kind != "text" and not each.hidden] or [first])
    return random.choice(OF_TEXT if first.kind == "text" else templates).format(
        a=f"`{first.name}`", b=f"`{second.name}`"
    )


def anything(drawing, _):
    return _filled(drawing, NUMBERS + CONDITIONS + TEXTS)


def rare_condition(drawing, _):
    return _filled(drawing, ("20 < {a} < 24", "{a} > {b} + 30"))


def rules(drawing, _):
    return {label: _filled(drawing, CONDITIONS) for label in drawing.some(("low", "high", "1.50", "1.5", "Total"), 3)}
