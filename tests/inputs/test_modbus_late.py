"""Slaves that answer late, or not at all. Whatever is stored must answer the request that had just been sent."""

import inspect
import json
from random import Random

import pytest

from rigs.inputs import fake_board
from rigs.inputs.bus import Laggard, Line
from rigs.inputs.rig import Rig, bad, plan_of
from swinggate.core.block import FILLED, HEADER
from swinggate.quality import SILENT
from swinggate_host.release.compiler import compile_modules, compile_plan, write_files
from swinggate_host.serving import simulated_board

MODBUS = 'type = "modbus"\ntx = 0\n'
TWO_REGISTERS = "slaves.one = { id = 1, points = { r5.address = 5, r9.address = 9 } }\n"
PROMPT = 5000  # µs
SECOND = 1_000_000


def line_to(devices, litter=lambda request: b""):
    """`litter` gives what the transceiver makes of a request."""

    def answer(request):
        devices[request[0]].hear(line, request)
        made = litter(request)
        line.send(made, line.sent_us - (len(made) - 1) * line.byte_us)

    line = Line(answer)
    return line


def once(number, delay, usual=PROMPT):
    delays = iter([usual] * number + [delay])
    return lambda request: next(delays, usual)


def whole_readings(rig, asset=None):
    """Their times. It checks that each good value is its own register's, from the last time that it was asked for."""
    times, line = [], rig.board
    for time, reading in zip(rig.times(asset), rig.readings(asset), strict=True):
        if isinstance(reading, dict):
            good = {int(point[1:]): value for point, value in reading.items() if value != bad()}
            for register, value in good.items():
                assert value // 1000 == register
                asked = [count for count, us in enumerate(line.asked_us, 1) if us < 1000 * time]
                origin = max(count for count in asked if count % 1000 == value % 1000)
                assert line.requests[origin - 1][3] == register
                # A later request with the same frame is a probe, and comes only after a damaged reply.
                again = [count for count in asked[origin:] if line.requests[count - 1] == line.requests[origin - 1]]
                assert not again or rig.counters["rejected"]
                assert 1000 * time - line.asked_us[origin - 1] < 2.1 * SECOND * len(reading)
            times += [time] * (len(good) == len(reading))
    return times


def troubled_bus(seed):
    """A minute of trouble, and then none. Returns the rig and its input's keys."""
    random = Random(seed)

    def device():
        usual = random.choice([PROMPT, PROMPT, 190_000, 250_000, 550_000, 1_050_000, 3 * SECOND])
        upsets, stalls = random.choice([0.03, 0.3]), [random.uniform(10, 40) * SECOND] * random.randint(0, 1)

        def delay(request):
            if rig.board.elapsed_us > 60 * SECOND:
                return PROMPT
            if random.random() > upsets:
                return usual
            return stalls.pop() if stalls else random.choice([None, *(random.random() * SECOND * n for n in (1, 9))])

        return Laggard(delay, random.random() < 0.5, random.choice([(1, 2, 3, 4), (3,)]))

    ids = random.choice([[1], [1], [1, 2], [1, 1], [1, 2, 3]])
    source = MODBUS + f'period = "{random.choice([200, 500, 1000])}ms"\n'
    for at, id in enumerate(ids):
        points = ", ".join(f"r{each}.address = {each}" for each in range(at + 1, 19, random.choice([6, 9, 18])))
        source += f"slaves.s{at} = {{ id = {id}, points = {{ {points} }} }}\n"
    litters = [lambda _: b"", lambda _: b"\0", bytes, lambda _: random.randbytes(random.choice([0, 0, 4]))]
    rig = Rig(source, line_to({id: device() for id in sorted(set(ids))}, random.choice(litters)), strict=True)
    return rig, source


@pytest.mark.parametrize("seed", range(40))
def test_no_behaviour_of_a_slave_stores_a_wrong_or_stale_value(seed):
    rig, _ = troubled_bus(seed)
    random, router, clock = Random(seed), rig.gateway.router, rig.gateway.clock
    for _ in range(10):
        rig.idle(random.randrange(12_000), 10)
        if random.random() < 0.3:
            router.stop_adapter(rig.input, clock.era, clock.tick)
            rig.idle(random.choice([0, 100, 3000]), 10)
            router.start_adapter(rig.input)
    rig.idle(150_000 - clock.ms, 10)
    for asset in rig.taps:
        assert whole_readings(rig, asset)[-1] > 145_000


@pytest.mark.parametrize("queues", [False, True])
@pytest.mark.parametrize("late_ms", [215, 1000, 1030, 2500, 7000, 45_000])
@pytest.mark.parametrize("number", [4, 5])
def test_polls_resume_soon_after_one_late_reply(number, late_ms, queues):
    rig = Rig(MODBUS + TWO_REGISTERS, line_to({1: Laggard(once(number, 1000 * late_ms), queues)}))
    times = whole_readings(rig.idle(late_ms + 8000, 5))
    assert len(times) >= 5 and not any(2500 < time < 2000 + late_ms for time in times)


@pytest.mark.parametrize("queues", [False, True])
@pytest.mark.parametrize("delay_ms", [215, 550, 1050, 1900])
@pytest.mark.parametrize("period", ["100ms", "500ms", "1s"])
def test_a_slow_slave_is_read_by_default(period, delay_ms, queues):
    slave = Laggard(lambda _: 1000 * delay_ms, queues)
    rig = Rig(MODBUS + f'period = "{period}"\n' + TWO_REGISTERS, line_to({1: slave})).idle(40_000, 5)
    assert len(whole_readings(rig)) >= 5 and rig.readings().count(SILENT) == 1


@pytest.mark.parametrize("queues", [False, True])
@pytest.mark.parametrize(("keys", "delay_ms"), [("", 2600), ("", 14_000), ('reply_timeout = "200ms"\n', 300)])
def test_one_that_is_too_slow_names_the_key_to_raise(keys, delay_ms, queues):
    rig = Rig(MODBUS + keys + TWO_REGISTERS, line_to({1: Laggard(lambda _: 1000 * delay_ms, queues)}))
    assert rig.idle(90_000, 10).readings() == [SILENT]
    assert rig.note.startswith(b"slave 1: ") and rig.note.endswith(b"aise reply_timeout")


@pytest.mark.parametrize(("functions", "least"), [((1, 2, 3, 4), 39), ((3,), 26)])
def test_a_lost_request_costs_one_poll_unless_the_slave_ignores_its_fence(functions, least):
    rig = Rig(MODBUS + TWO_REGISTERS, line_to({1: Laggard(once(4, None), False, functions)}))
    assert len(whole_readings(rig.idle(40_000, 5))) >= least


def test_a_request_that_is_never_answered_spares_the_one_before():
    slave = Laggard(lambda request: None if request[3] == 9 else PROMPT, False)
    rig = Rig(MODBUS + TWO_REGISTERS, line_to({1: slave})).idle(10_000, 5)
    assert [value // 1000 for value in rig.column("r5")] == [5] * 10 and rig.column("r9") == [bad()] * 10


def test_an_echo_that_would_pass_for_a_reply_is_not_stored():
    """With a zero after it, this request is a sound reply of two registers."""
    source = MODBUS + 'slaves.one = { id = 1, points.a = { address = 1024, type = "u32" } }'
    for before in (b"", b"\xff"):
        assert not Rig(source, Line(lambda request, before=before: before + request + b"\0")).idle(3000).column("a")


def test_a_simulated_device_runs_while_the_firmware_does_not():
    heard = []
    board = simulated_board(plan_of(MODBUS + TWO_REGISTERS), uart=lambda now, written: heard.append(now) or b"")
    heard.clear()
    board.stall(0.1)
    assert len(heard) >= 25 and heard[-1] == board.seconds


REPLAY = f"""
import gc, json, micropython, plan
from fake_board import Board
board = Board()
board.write = len
board.stream, arrivals = json.load(open("line"))
board.stream = bytes(board.stream)
gateway = plan.build(board.hardware)
gateway.router.start()
master = gateway.router.adapters[0]
rows = [[] for block in gateway.blocks]
for board.arrived in arrivals:
    micropython.heap_lock()
    board.wait(20_000)
    gateway.clock.read()
    master.poll()
    micropython.heap_unlock()
    for found, block in zip(rows, gateway.blocks):
        found.extend(block.rows[{HEADER} : block.rows[{FILLED}]])
        block.rows[{FILLED}] = {HEADER}
print(json.dumps([rows, list(master.counters), list(master.note[: master.note_length])]))
"""


@pytest.mark.parametrize("seed", range(6))
def test_micropython_does_the_same_with_its_heap_locked(seed, mpy32, tmp_path):
    rig, source = troubled_bus(seed)
    for block in rig.gateway.blocks:
        block.timeout = 0
    arrivals = [rig.idle(20, 20).board.arrived for _ in range(4000)]
    (tmp_path / "line").write_text(json.dumps([list(rig.board.stream), arrivals]))
    helper = compile_modules({"fake_board": inspect.getsource(fake_board)}, mpy32.architecture)
    write_files(compile_plan(plan_of(source), mpy32.architecture) | helper, tmp_path)
    rows = [[word for row in rig.rows(asset) for word in row] for asset in rig.taps]
    assert json.loads(mpy32.run(REPLAY, tmp_path)) == [rows, list(rig.input.counters), list(rig.note)]
