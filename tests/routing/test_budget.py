import random
import re
from itertools import count, islice

import pytest

from rigs.footprints import MEASURE
from rigs.replays import batch_of, run
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.budget import heap_of, load_of, refuse_too_large
from swinggate_host.release.compiler import compile_modules, write_files
from swinggate_host.release.files import release_files
from swinggate_host.wire.frames import Snapshot
from tests.generated.limits import (
    assert_runs,
    largest_accepted,
    longest_queue,
    most_tables,
    refusal,
    seeds,
    with_advised_queue,
)
from tests.routing.gateways import EXAMPLES, plan_of

SIXTEEN = f"""
[[input]]
type = "text"
rx = 1
points = {{ {", ".join(f"x{number} = {{}}" for number in range(16))} }}
[[filter]]
type = "flatline"
duration = "1m"
[[action]]
type = "door"
deviation = 1
[[output]]
type = "text"
"""


@pytest.mark.parametrize("name", ["pico_adc", "arduino", "modbus", "pump", "plugin", "sixteen"])
def test_the_heap_estimate_is_a_little_above_what_the_pico_uses(pico, tmp_path, name):
    plan = plan_of(SIXTEEN) if name == "sixteen" else make_plan(load_gateway(EXAMPLES / f"{name}.toml"))
    write_files(release_files(plan, "armv6m", MEASURE), tmp_path)
    used = int(pico.run(MEASURE, tmp_path))
    print(name, used, heap_of(plan))
    assert used < heap_of(plan).needed < 1.45 * used  # the estimate is of the peak, before start-up code is dropped
    assert name != "pico_adc" or used <= 56 * 1024


def wide(signals, board="pico", rest=""):
    points = "".join(f"points.p{number} = {{}}\n" for number in range(signals))
    door = '[[action]]\ntype = "door"\ndeviation = 1'
    head = f'name = "wide"\nboard = "{board}"\n[[input]]\ntype = "text"\nrx = 1\nlongest = 1024\nbaud = 38400\n'
    return f'{head}{points}{door}\n[[output]]\ntype = "link"\n{rest}'


def test_the_most_signals_that_check_accepts_run_and_are_over_120(pico):
    text = largest_accepted(wide(signals) for signals in count(120, 4))
    assert any(isinstance(frame, Snapshot) for frame in assert_runs(pico, with_advised_queue(text)))


def test_the_largest_dma_ring_finds_room_beside_the_longest_queue(pico):
    adc = '[[input]]\ntype = "adc"\nperiod = "200us"\npoints = { a.pin = 26, b.pin = 27 }'
    door = '[[action]]\ntype = "door"\ndeviation = 4000'
    assert_runs(pico, with_advised_queue(f'name = "fast"\n{adc}\n{door}\n[[output]]\ntype = "link"\n'))


@pytest.mark.parametrize(("grown", "place"), [(most_tables, 0), (longest_queue, 3)])
def test_a_generated_gateway_runs_at_the_most_that_check_accepts(pico, grown, place):
    assert_runs(pico, grown(next(islice(seeds(), place, None))))


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_example_fits_its_board(example):
    heap = refuse_too_large(make_plan(load_gateway(example)))
    assert heap.largest.size < heap.needed <= heap.available


def test_a_queue_must_fit_one_piece_of_a_c3s_heap():
    one_way = 'acks = false\nqueue = "{}KB"'.format  # which leaves out the most code
    assert re.search("queue: it needs 49 KB in one piece.* 48KB or less", refusal(wide(1, "esp32c3", one_way(49))))
    assert not refusal(wide(1, "esp32c3", one_way(48)))


def test_words_are_zero_and_need_only_their_own_size(any_mpy32, tmp_path):
    write_files(compile_modules({}, any_mpy32.architecture, ("swinggate.maths.integers",)), tmp_path)
    script = "from swinggate.maths.integers import words\nprint([(len(w), any(w)) for w in map(words, (0, 1, 20000))])"
    assert any_mpy32.run(script, tmp_path, heap="120k").strip() == "[(0, False), (1, False), (20000, False)]"


@pytest.mark.parametrize(("signals", "most"), [(1, 1), (1, 4095), (16, 4095), (3, 2**27), (3, 2**31 - 1)])
def test_noise_costs_no_more_than_the_worst_case(signals, most):
    points = ", ".join(f"x{number} = {{ resolution = 1, min = {-most}, max = {most} }}" for number in range(signals))
    toml = f'[[input]]\ntype = "external"\nname = "a"\nperiod = "100ms"\npoints = {{ {points} }}'
    chance = random.Random(4)
    times = [100 * number + chance.randrange(20) for number in range(600)]
    noise = [[chance.randint(-most, most) for _ in times] for _ in range(signals)]
    rate = run(toml, a=batch_of(times, *noise)).simulation.capture.data_bytes / 60
    plan = plan_of(toml)
    assert rate < load_of(plan, plan.builder.streams[0]).bytes_per_second < 4 * rate
