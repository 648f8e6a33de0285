"""Grows gateways to the most that `check` accepts, and runs each on an emulated Pico with just the heap it counts on.

`python -m tests.generated.limits [SEED ...]` runs twenty, or those named.
"""

import re
import sys
from bisect import bisect_left
from itertools import count, islice

from emulators.runtimes import END_OF_TEXT, RAW_REPL, Pico
from rigs.hosts import board_files, emulated
from swinggate.outputs.protocol import ASK_HELLO, EVERY_ADAPTER, START
from swinggate_common.errors import UserError
from swinggate_host.deploy.repl import STOP_WATCHDOG
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.budget import refuse_too_large
from swinggate_host.release.files import TRIAL
from swinggate_host.wire.frames import Snapshot
from tests.generated.feeds import uart_recordings
from tests.generated.gateways import drawn, gateway_of, gateway_text, growing

GATEWAYS = 20
SECONDS = 1

# The emulated Pico has more heap than `check` counts on, so ballast takes the rest. Each input fails once.
BOOT = """
import gc, sys

def fail_once(adapter):
    def poll():
        del adapter.poll
        raise OSError("planted")
    adapter.poll = poll

def plant_failures():
    supervisor = sys.modules["swinggate.boot"].Supervisor
    loop = supervisor._loop
    def failing_loop(self, gateway, forever):
        for adapter in gateway.polled[:INPUTS]:
            fail_once(adapter)
        loop(self, gateway, forever)
    supervisor._loop = failing_loop

gc.collect()
ballast = bytearray(gc.mem_free() - HEAP)
"""


def refusal(text):
    try:
        refuse_too_large(make_plan(gateway_of(text)))
    except UserError as error:
        return str(error)
    return ""


def largest_accepted(texts):
    """Of ever larger gateways."""
    seen = [next(texts)]
    while not refusal(seen[-1]):
        seen += islice(texts, len(seen))
    accepted = bisect_left(seen, True, lo=len(seen) // 2, key=lambda text: bool(refusal(text)))
    assert accepted, refusal(seen[0])
    return seen[accepted - 1]


def with_advised_queue(text):
    """Its first output asks for far too much, and then takes what `check` advises."""
    head, link, *others = text.split("[[output]]\n")
    link = re.sub(r"^queue = .*\n", "", link, flags=re.MULTILINE)

    def with_queue(size):
        return "[[output]]\n".join([head, f'queue = "{size}"\n{link}', *others])

    advice = re.search(r"Shorten it to (\d+KB)", refusal(with_queue("256KB")))
    return with_queue(advice[1]) if advice else text


def seeds():
    """Those whose first link is on USB, where a host can reach it."""
    return (seed for seed in count() if drawn(seed, "pico").content["output"][0].get("port", "usb") == "usb")


def most_tables(seed):
    """The queue takes what they leave."""
    return with_advised_queue(largest_accepted(growing(seed, "pico")))


def longest_queue(seed):
    return with_advised_queue(gateway_text(seed, "pico"))


def assert_runs(pico, text):
    """Returns the frames that it sent."""
    gateway = gateway_of(text)
    plan = make_plan(gateway)
    heap = refuse_too_large(plan)
    files = board_files(plan, BOOT)
    inputs = sum(adapter.role == "input" for adapter in plan.adapters)
    files["boot.py"] = f"HEAP, INPUTS = {heap.available}, {inputs}{BOOT}".encode()
    files[TRIAL[1:]] = b"first\n60 link\n"  # a trial boot needs the most
    files["main.py"] = files["main.py"].replace(b"import run\n", b"import run; plant_failures()\n")
    uart = uart_recordings(gateway, plan, 3 * SECONDS).get(0)
    with emulated(pico, files, counts=range(1, 4096, 7), uart=uart) as host:
        _await(host, lambda: host.hello)
        host.order(START, EVERY_ADAPTER)  # sooner than the router would
        host.run(SECONDS)
        host.order(ASK_HELLO)  # a snapshot follows, if a door or an inventory holds anything
        host.run(0.3)
        health = host.health()
        host.send(b"\x03\r")
        _await(host, lambda: b"swinggate: interrupted" in host.received)
        host.send(RAW_REPL + STOP_WATCHDOG.encode() + b"print('ballast', len(ballast) > 0)" + END_OF_TEXT)
        _await(host, lambda: b"ballast True" in host.received)
    assert b"MemoryError" not in host.received
    for planned, adapter in zip(plan.adapters, health.adapters, strict=True):
        assert adapter.running and adapter.errors == (planned.role == "input"), (planned.key, adapter)
    print(
        f"{len(plan.builder.signals)} signals, {len(plan.adapters)} adapters, a queue of",
        f"{plan.builder.streams[0].queue:,}: check counts {heap.needed:,} bytes, and {health.free_heap:,}",
        f"are free; {sum(isinstance(frame, Snapshot) for frame in host.frames)} snapshots",
    )
    return host.frames


def _await(host, has_come):
    deadline = host.board.seconds + 10
    while not has_come():
        assert host.board.seconds < deadline and b"Traceback" not in host.received, bytes(host.received[-500:])
        host.run(0.05)


def main():
    fitting = (seed for seed in seeds() if not refusal(gateway_text(seed, "pico")))
    chosen = list(map(int, sys.argv[1:] or islice(fitting, GATEWAYS)))
    for grown in (most_tables, longest_queue):
        for seed in chosen:
            print(f"seed {seed}, {grown.__name__}:", end=" ", flush=True)
            assert_runs(Pico(), grown(seed))


if __name__ == "__main__":
    main()
