from bench import widen


def test_widening_covers_three_times_the_outage_and_the_stated_deviation_holds(recordings):
    measured = widen.measure(recordings, doors=("strict",))
    assert len(measured["cases"]) == 16
    assert measured["ratio"] >= 3
    assert max(case["worst_error"] for case in measured["cases"]) <= 1 + 1e-9
