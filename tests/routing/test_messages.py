"""A wrong value for any key is refused in the gateway file's own words."""

import re
from datetime import date
from decimal import Decimal
from typing import get_args, get_origin

import pytest

from rigs.replays import gateway_of
from swinggate_common.errors import UserError
from swinggate_host import gateway_file
from swinggate_host.adapters import TYPES, settings_class
from swinggate_host.gateway_file import Header, model_within, validate

WRONG = [0, -1, 10**30, Decimal("0.5"), Decimal("nan"), True, "", "1%", date(2026, 3, 1)]
WRONG += [[], {}, *([each] for each in WRONG), *({"k": each} for each in WRONG), [[1]], [[1, "a"], [2, 3, 4]]]
INTERNALS = re.compile(
    r"function-|constrained|literal\[|(dict|list|tuple)\[|\w\(|\.(str|int|bool|float)\b|instance|valid |validation"
    r"|Value error|dictionary|<|True|False"
)
MODELS = {"header": Header} | {f"{role} {name}": settings_class(role, name) for role in TYPES for name in TYPES[role]}


def contents(model):
    """Tables with one wrong value, at each depth."""
    for name, field in model.model_fields.items():
        values = list(WRONG)
        if inner := model_within(field.annotation):
            forms = {get_origin(each) for each in (field.annotation, *get_args(field.annotation))}
            values += [{"k": each} if dict in forms else [each] if list in forms else each for each in contents(inner)]
        yield from ({field.alias or name: value} for value in values)


@pytest.mark.parametrize("name", MODELS)
def test_no_message_shows_a_librarys_internals(name, monkeypatch):
    relevance = gateway_file._relevance  # these tables lack their other keys
    monkeypatch.setattr(gateway_file, "_relevance", lambda error: (error["type"] == "missing", relevance(error)))
    messages = set()
    for content in contents(MODELS[name]):
        try:
            validate(MODELS[name], content, "table")
        except UserError as error:
            messages.add(str(error))
    assert len(messages) > 20 and [each for each in sorted(messages) if INTERNALS.search(each)][:8] == []


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("0", "action[1].deviation: it must be above 0."),
        ('"1%"', "action[1].deviation: '1%' is not a number"),
        ("{ a = 0 }", "action[1].deviation.a: it must be above 0."),
    ],
)
def test_a_wrong_deviation_is_named(written, message):
    adc = '[[input]]\ntype = "adc"\nperiod = "1s"\npoints.a.pin = 26\n'
    with pytest.raises(UserError, match=re.escape(message)):
        gateway_of(f'{adc}[[action]]\ntype = "door"\ndeviation = {written}')
