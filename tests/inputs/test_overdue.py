import pytest

from rigs.replays import batch_of, run
from tests.support.parity import assert_same_on_micropython

INPUTS = {
    "nmea": 'type = "nmea"\npoints = { depth = {sentence = "DBT", field = 3}, wind = {sentence = "MWV", field = 3} }',
    "pairs": 'type = "text"\nformat = "pairs"\npoints = { depth = {}, wind = {} }',
}


@pytest.mark.parametrize("protocol", INPUTS)
def test_a_point_that_stops_while_others_go_on_leaves_one_gap(mpy32, protocol):
    toml = f"""
        [[input]]
        name = "boat"
        rx = 1
        timeout = "3s"
        {INPUTS[protocol]}
        [[action]]
        type = "door"
        deviation = 1
    """
    batch = batch_of(range(0, 20_000, 1000), [5, None, None, 5] + [None] * 14 + [5, 5], [9] * 20)
    result = assert_same_on_micropython(mpy32, lambda: run(toml, 4, boat=batch))
    assert [point[:2] for point in result.points("boat.depth")] == [
        (0, 5),
        (3000, 5),
        (7000, None),
        (18000, 5),
        (19000, 5),
    ]
    assert result.values("boat.wind") == [9, 9]
    assert result.counters("boat.overdue") == {"points overdue": 1}
