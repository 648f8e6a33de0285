"""Host and board agree by name on what lies where."""

import pytest

from swinggate_host.model.slots import from_slot, in_slots, zeroed


def test_settings_are_laid_out_by_their_slots():
    assert in_slots({4: "c", **from_slot(2, "ab")}, 5, first=2) == ["a", "b", "c"]
    assert in_slots(zeroed(3) | {1: 7}, 3) == [0, 7, 0]


@pytest.mark.parametrize("slots", [(2,), (2, 3, 4), (1, 2, 3)])
def test_a_missing_or_stray_slot_is_refused(slots):
    with pytest.raises(ValueError, match="the firmware has 2 to 3"):
        in_slots(dict.fromkeys(slots, 0), 4, first=2)
