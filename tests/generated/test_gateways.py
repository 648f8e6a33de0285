"""The generator reaches all that a gateway file can say."""

from itertools import islice
from random import Random

import pytest

from swinggate_host.adapters import TYPES, settings_class
from swinggate_host.model.boards import board_names
from swinggate_host.plan.planner import make_plan
from tests.generated.drawing import schema_of
from tests.generated.gateways import Draft, drawn, gateway_of, gateway_text, growing
from tests.generated.parity import assert_same_on_micropython

MOST_DRAWS = 1500


def keys_in(value):
    if isinstance(value, dict):
        yield from value
        for each in value.values():
            yield from keys_in(each)


@pytest.mark.parametrize(("role", "type_name"), [(role, name) for role, types in TYPES.items() for name in types])
def test_every_key_of_every_adapter_is_drawn_and_accepted(role, type_name):
    """A new key that the schema cannot give values for needs a line in `keys.py`."""
    schema = schema_of(settings_class(role, type_name))
    unseen = {key for table in (schema, *schema.get("$defs", {}).values()) for key in table["properties"]}
    unseen.discard("collector")  # the generated gateways have no radio
    for seed in range(MOST_DRAWS):
        draft = Draft(Random(seed), ("pico", "esp32")[seed % 2])
        if role != "input" and not (draft.add("input", "plugin") and (role != "output" or draft.add("action", "door"))):
            continue
        if draft.add(role, type_name):
            unseen -= set(keys_in(draft.content[role][-1]))
        if not unseen:
            return
    pytest.fail(f"no accepted table had {sorted(unseen)}")


@pytest.mark.parametrize("board", board_names())
def test_the_text_is_the_gateway_that_was_drawn(board):
    draft = drawn(board, board)
    assert gateway_text(board, board) == draft.text
    for _ in range(3):
        before, plan = draft.text, make_plan(gateway_of(draft.text))
        assert (plan.header.board, plan.source) == (board, draft.plan.source)
        draft.change_signals()
        assert draft.text != before


def test_a_gateway_grows_a_table_at_a_time():
    sizes = [text.count("\n[[") for text in islice(growing(1, "pico"), 12) if make_plan(gateway_of(text))]
    assert sizes == list(range(sizes[0], sizes[0] + 12))


@pytest.mark.parametrize("seed", range(4))
def test_micropython_writes_the_same_bytes(mpy32, seed):
    assert assert_same_on_micropython(mpy32, seed) > 1000
