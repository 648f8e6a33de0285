"""What a plan costs: the board's heap, and each output's load and queue. Every estimate errs on the costly side."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from swinggate.outputs.queue import PREFIX
from swinggate_common.errors import UserError
from swinggate_host.model.parts import PlannedChannel, PlannedOutput
from swinggate_host.plan.planner import Plan
from swinggate_host.release.allocations import Allocation, allocations_of
from swinggate_host.release.compiler import compile_plan
from swinggate_host.release.files import release_files

# Fitted to the emulated Pico, where tests/generated/limits.py holds them to be enough.
HEAP_PER_COMPILED_BYTE = Fraction(122, 100)  # with its names and tables
RESERVE = 8000  # the self-test and call frames; later an error's traceback, or the REPL
SLACK = 64  # in an advised queue: the plan's digest changes with it, and so does the length of its description

# The encoder restates a point whole when it first occurs in a frame, and after a step that is wider than this.
WIDEST_STEP_BITS = 28
RESTATED_BYTES = 14
TIME_BYTES = 2
ENTRY_BYTES = 11
FRAMING_BYTES = 16

FEWER = "fewer signals, labels or categories"


@dataclass(frozen=True)
class Heap:
    """The peak. What only start-up needs is counted too, since the holes that it leaves are too small for a buffer."""

    code: int
    start_up: int  # the plan's literals, and the reserve
    buffers: dict[str, int]  # by the key of the table that causes them
    radio: int  # Wi-Fi's driver
    largest: Allocation
    available: int

    @property
    def needed(self) -> int:
        return self.code + self.start_up + self.radio + sum(self.buffers.values())


@dataclass(frozen=True)
class Load:
    """At worst: no door leaves out a sample, and values leap across their whole range."""

    points_per_second: float
    bytes_per_second: float
    queue_points: int  # reports aside
    outage: float | None  # seconds that the queue covers; None if no rate is known
    unknown: list[str]  # signals with no known period, which the rates leave out


def heap_of(plan: Plan) -> Heap:
    """Machine code counts in full. An ESP32 moves it out of MicroPython's heap, but into RAM that the heap grows in."""
    board = plan.builder.board
    build = compile_plan if plan.builder.target.hosted else release_files
    compiled = max(sum(map(len, build(plan, architecture).values())) for architecture in board.architectures)
    code = int(compiled * HEAP_PER_COMPILED_BYTE)
    allocations = allocations_of(plan) + [Allocation(adapter.key, adapter.heap) for adapter in plan.adapters]
    buffers: Counter[str] = Counter()
    for allocation in allocations:
        buffers[allocation.key] += allocation.size
    largest = max((each for each in allocations if each.key), key=lambda each: each.size)
    radio = (board.radio_heap or 0) * plan.builder.pins.is_radio_used
    return Heap(code, RESERVE + buffers.pop("", 0), dict(buffers), radio, largest, board.heap)


def refuse_too_large(plan: Plan) -> Heap:
    """Raises UserError unless the plan fits its board. It names a queue to shorten, or else the costliest table."""
    heap, board = heap_of(plan), plan.builder.board
    excess = heap.needed - heap.available
    title, block = board.title, board.largest_block or board.heap
    if excess > 0:
        key = max(heap.buffers, key=heap.buffers.__getitem__)
        problem = f"the gateway needs {_kilobytes(heap.needed)} of heap, and the {title} has {board.heap // 1024} KB"
        remedy = f"This table takes the most, {_kilobytes(heap.buffers[key])}. Give it {FEWER}"
    elif heap.largest.size > block:
        key = heap.largest.key
        problem = f"it needs {_kilobytes(heap.largest.size)} in one piece, and the {title} can spare {block // 1024} KB"
        remedy = f"Give it {FEWER}"
    else:
        return heap
    for stream in (stream for stream in plan.builder.streams if stream.output.key == key):
        longest = min(stream.queue - excess - SLACK, block) // 1024
        if 0 < longest * 1024 < stream.queue:
            key, remedy = f"{key}.queue", f"Shorten it to {longest}KB or less"
            break
    raise UserError(f"{key}: {problem}. {remedy}, or use a larger board.")


def load_of(plan: Plan, stream: PlannedOutput) -> Load:
    rates = {channel: plan.builder.rate_of(channel) for channel in stream.channels}
    sizes = {channel: stream.line_bytes.get(channel) or _coded_bytes(channel) for channel in stream.channels}
    if stream.frame_size:
        opening = min(RESTATED_BYTES * len(stream.channels), stream.frame_size * 3 // 4)
        framed = (stream.frame_size + FRAMING_BYTES) / (stream.frame_size - opening)
        usable = stream.queue - stream.frame_size if stream.queue > 2 * stream.frame_size else stream.queue // 2
    else:
        framed, usable = 1, int(stream.queue / (1 + PREFIX / min(sizes.values())))
    rate = framed * sum(rates[channel] * sizes[channel] for channel in stream.channels)
    unknown = [channel.description.name for channel in stream.channels if not rates[channel]]
    points = [size for channel, size in sizes.items() if channel.description.kind != "report"]
    held = int(usable / framed / max(points or sizes.values()))
    return Load(sum(rates.values()), rate, held, usable / rate if rate else None, unknown)


def _coded_bytes(channel: PlannedChannel) -> float:
    signal = channel.signals[0]
    if channel.description.kind == "report":
        return RESTATED_BYTES + ENTRY_BYTES * channel.description.entries
    bits = (signal.high - signal.low).bit_length()
    return RESTATED_BYTES if bits > WIDEST_STEP_BITS else TIME_BYTES + (bits + 4) / 8


def _kilobytes(size: int) -> str:
    return f"{ceil(size / 1024):,} KB"
