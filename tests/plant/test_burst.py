"""The `capture` action."""

from itertools import groupby
from random import Random

import numpy as np
import pytest

from rigs.hosts import SimulatedHost, board_files, emulated, plan_of
from rigs.replays import NAN, batch_of, run
from swinggate.actions.burst import SKIPPED, TRIGGERS
from swinggate.quality import BAD, MISSED, STOPPED
from swinggate_common.errors import UserError
from swinggate_host.wire.frames import Health
from tests.support.parity import assert_same_on_micropython

RIG = '[[input]]\ntype = "external"\nname = "rig"\nperiod = "1ms"\npoints.v = {}\n'
ADC = '[[input]]\ntype = "adc"\nname = "rig"\nperiod = "1ms"\npoints.v = {pin = 26}\n'
ALARM = '[[action]]\ntype = "alarm"\nname = "high"\nsignals = "rig.v"\nabove = 3000\nclear = 2900\n'
DOOR = '[[action]]\ntype = "door"\ndeviation = 50\n'


def capture(when="v > 3000", before="20ms", after="30ms"):
    keys = f'when = "{when}"\nbefore = "{before}"\nafter = "{after}"\n'
    return f'[[action]]\ntype = "capture"\nname = "burst"\nsignals = "rig"\n{keys}'


def spiked(count, spikes):
    return [4000 if at in spikes else at % 1000 for at in range(count)]


def assert_holds_the_windows(
    points,
    values,
    triggers,
):
    wanted = [at for at in range(len(values)) if any(-20 <= at - each <= 30 for each in triggers)]
    assert [each[:2] for each in points if each[1] is not None] == [(at, values[at]) for at in wanted]
    assert [ms for ms, value, _ in points if value is None] == [at + 1 for at in wanted if at + 1 not in wanted]


@pytest.mark.parametrize("when", ["v > 3000", "high.v"])
def test_bursts_hold_every_sample_of_their_windows_and_no_other(mpy32, when):
    triggers = {5, *Random(when).sample(range(10, 3000, 2), 30)}
    values = spiked(3600, triggers)
    toml, rig = RIG + ALARM + capture(when) + DOOR, batch_of(range(3600), values)
    result = assert_same_on_micropython(mpy32, lambda: run(toml, rig=rig))
    assert_holds_the_windows(result.points("burst.v"), values, triggers)
    assert result.counters("burst") == {"triggers": 31, "triggers skipped": 0, "bursts cut short": 0}
    assert len(result.points("rig.v")) < 150
    for block_rows in (1, 1000):
        assert run(toml, block_rows, rig=rig).by_signal() == result.by_signal()


def test_a_window_can_span_two_eras():
    first, values = (1 << 29) - 100, spiked(600, {90, 250})
    points = run(RIG + capture(), rig=batch_of(range(first, first + 600), values)).points("burst.v")
    assert_holds_the_windows([(ms - first, *rest) for ms, *rest in points], values, {90, 250})


def test_an_input_too_fast_to_send_is_held_whole_and_a_trigger_meanwhile_is_skipped():
    values = spiked(4000, {300, 400, 900, 1680, 3500})  # each burst of 501 rows takes some 1,300 to leave
    result = run(RIG.replace("1ms", "100us") + capture(), rig=batch_of(range(4000), values, unit_ns=100_000))
    samples = [(round(10 * ms), value) for ms, value, _ in result.points("burst.v")]
    runs = [[at for at, _ in each] for is_gap, each in groupby(samples, lambda each: each[1] is None) if not is_gap]
    assert [(each[0], each[-1], len(each)) for each in runs[::2]] == [(100, 600, 501), (3300, 3800, 501)]
    assert runs[1] == list(range(runs[1][0], 1981)) and 1480 < runs[1][0] < 1680
    assert result.counters("burst")["triggers skipped"] == 2


def test_a_bad_condition_is_no_trigger_and_a_bad_sample_is_kept_as_one():
    result = run(
        RIG + capture(before="1ms", after="2ms"), rig=batch_of(range(9), [1, NAN, 2, 4000, NAN, 4000, 3, 4, 5])
    )
    assert result.values("burst.v") == [2, 4000, None, 4000] and result.counters("burst")["triggers"] == 1


@pytest.mark.parametrize(("signals", "has_door"), [("*", False), ("*.v", False), ("burst", True), ("burst.*", True)])
def test_a_door_takes_a_burst_only_by_name(signals, has_door):
    channels = plan_of(RIG + capture() + DOOR + f'signals = "{signals}"').builder.channels
    assert [bool(each.description.door) for each in channels if each.description.name == "burst.v"] == [has_door]


def test_a_contact_triggers_it_on_a_board():
    contact = '[[input]]\ntype = "digital"\nname = "hatch"\npoints.open = {pin = 14, invert = true}\n'
    toml = ADC + contact + capture("hatch.open", "300ms", "100ms")
    host = SimulatedHost(toml, pins=lambda _, seconds: int(seconds > 1.5))
    host.run(2.5)
    (opened,) = [tick for tick, value, _ in host.points(1) if value and tick < 1900]
    assert [tick for tick, _, _ in host.points(2)] == list(range(opened - 300, opened + 102))


def stormy(link):
    """Noise that triggers some 15 times a second."""
    random = Random(1)
    toml = ADC + capture("v > 2030") + DOOR + f'[[output]]\ntype = "link"\nqueue = "4KB"\n{link}'
    return SimulatedHost(toml, adc=lambda *_: 2000 + random.randrange(32), pass_seconds=0.02)


@pytest.mark.parametrize("keys", ["spool = false", 'spool = "32KB"\nsave_interval = "2s"'])
def test_in_an_outage_a_storm_leaves_the_queue_and_the_spool_to_the_trend(keys):
    host = stormy(keys)
    host.board.run(30)
    _, recorder, *_, link = host.board.gateway.router.adapters
    assert not link.queue.dropped and 25 <= link.fullness() < 40
    assert recorder.counters[SKIPPED] > recorder.counters[TRIGGERS] / 2 > 100
    host.run(3)
    assert host.points(1)[-1][0] > 32_000


def test_a_storm_that_outruns_a_sound_link_writes_nothing_to_flash():
    host = stormy('port = "uart"\ntx = 0\nrx = 1\nbaud = 4800')
    before = host.board.flash.operations
    host.run(20)
    health = host.health()
    assert health.adapters[1].counters["triggers skipped"] > 50 and not health.dropped_frames
    assert host.board.flash.operations == before


def test_a_burst_longer_than_the_queue_goes_whole_to_the_spool_or_else_is_cut_short():
    random = Random(1)
    for link, is_whole in (("", True), ("spool = false", False)):
        toml = (
            ADC + capture(after="8s") + DOOR.replace("50", "500") + f'[[output]]\ntype = "link"\nqueue = "8KB"\n{link}'
        )
        host = SimulatedHost(toml, adc=lambda _, at: 4000 if 1 < at < 1.01 else random.randrange(400))
        host.board.flash.erase_seconds = 0.045
        host.board.run(10)
        host.run(3)
        health, (*samples, gap) = host.health(), host.points(1)
        assert not health.dropped_frames and health.adapters[1].counters["bursts cut short"] == (not is_whole)
        assert (len(samples) == 8021, gap[2]) == (is_whole, BAD | (STOPPED if is_whole else MISSED))


def test_a_long_history_of_a_slow_input_waits_for_the_link():
    random = Random(1)
    toml = ADC.replace("1ms", "100ms") + capture(before="3m", after="1s") + DOOR.replace("50", "3000")
    toml += '[[output]]\ntype = "link"\nqueue = 512\nspool = false'
    host = SimulatedHost(toml, adc=lambda _, at: 4000 if at > 190 else random.randrange(3000), pass_seconds=0.03)
    host.run(200)
    assert [flags for _, _, flags in host.points(1)] == [0] * 1811 and not host.health().dropped_frames


def test_at_1_khz_on_the_pico_a_burst_holds_every_sample(pico):
    counts = [4000 if at == 1100 else 1000 + at * 7 % 40 for at in range(4000)]
    plan = plan_of(ADC + ALARM + capture("high.v", "1s", "500ms") + DOOR)
    channel = [each.description.name for each in plan.builder.streams[0].channels].index("burst.v")
    with emulated(pico, board_files(plan), counts=counts) as host:
        host.wait_for(Health)
        host.run(2.1)
        health = host.health()
    ticks, values, flags = np.array(host.points(channel))[:1501].T
    assert values.tolist() == counts[100:1601] and set(np.diff(ticks)) == {1} and not flags.any()
    assert host.points(channel)[1501:] in ([], [(ticks[-1] + 1, 0, BAD | STOPPED)])
    assert health.adapters[0].counters == {"missed": 0} and not any(each.errors for each in health.adapters)
    print(f"the longest pass took {health.longest_pass_us} us")


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (RIG + capture("v + 1"), "when: it must be true or false"),
        (RIG + capture("w > 1"), "when: no signal matches 'w'"),
        (RIG + ALARM + capture("high.v and rig.v > 1"), "when: it must read the signals of one asset"),
        (RIG.replace('period = "1ms"', "") + capture(), "signals: 'rig' has no period"),
        (RIG + capture(before="5h"), "before: it would hold 18,"),
    ],
)
def test_mistakes_are_refused(toml, complaint):
    with pytest.raises(UserError, match=complaint):
        plan_of(toml)
