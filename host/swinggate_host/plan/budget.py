"""What a plan costs: the board's heap, and each output's load and queue. Every estimate errs on the costly side."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from swinggate.block import HEADER, POINTS
from swinggate.outputs.queue import PREFIX
from swinggate.points import RECORD
from swinggate_host.plan.model import Offer, Stream
from swinggate_host.plan.planner import Plan
from swinggate_host.release import release_files
from swinggate_sim.errors import UserError

# Fitted to the emulated Pico; tests/routing/test_budget.py holds them above what it uses.
HEAP_PER_COMPILED_BYTE = Fraction(103, 100)
HEAP_PER_BYTE_ON_ESP32 = Fraction(60, 100)  # it keeps machine code, over half of a build, off the heap
HEAP_PER_MODULE = 250
HEAP_PER_OBJECT = 250  # an adapter, a block or a table, beside its buffers
MAIN_LOOP = 3000  # call frames, and an error's traceback

# The encoder restates a point whole when it first occurs in a frame, and after a step that is wider than this.
WIDEST_STEP_BITS = 28
RESTATED_BYTES = 14
TIME_BYTES = 2
ENTRY_BYTES = 11
FRAMING_BYTES = 16


@dataclass(frozen=True)
class Heap:
    code: int
    buffers: dict[str, int]  # by the key of the table that causes them
    available: int

    @property
    def needed(self) -> int:
        return self.code + sum(self.buffers.values())


@dataclass(frozen=True)
class Load:
    """At worst: no door leaves out a sample, and values leap across their whole range."""

    points_per_second: float
    bytes_per_second: float
    queue_points: int  # reports aside
    outage: float | None  # seconds that the queue covers; None if no rate is known
    unknown: list[str]  # signals with no known period, which the rates leave out


def heap_of(plan: Plan) -> Heap:
    builder = plan.builder
    sizes = [len(content) for content in release_files(plan, "armv6m").values()]
    share = HEAP_PER_COMPILED_BYTE if builder.board.chip.startswith("rp") else HEAP_PER_BYTE_ON_ESP32
    code = MAIN_LOOP + int(sum(sizes) * share) + HEAP_PER_MODULE * len(sizes)
    buffers: Counter[str] = Counter()
    for adapter in builder.running_adapters():
        buffers[adapter.key] += adapter.heap + HEAP_PER_OBJECT
    for asset in builder.assets:
        buffers[asset.key] += 4 * (HEADER + asset.rows * (POINTS + 2 * len(asset.signals))) + HEAP_PER_OBJECT
    for table in builder.tables:
        buffers[table.key] += 4 * table.capacity + table.text_size + HEAP_PER_OBJECT
    return Heap(code + 4 * RECORD * builder.points_capacity, dict(buffers), builder.board.heap)


def refuse_too_large(plan: Plan) -> Heap:
    """Raises UserError, naming the costliest table, unless the plan fits its board."""
    heap = heap_of(plan)
    excess = heap.needed - heap.available
    if excess <= 0:
        return heap
    key = max(heap.buffers, key=heap.buffers.__getitem__)
    remedy = f"This table takes the most, {_kilobytes(heap.buffers[key])}. Give it fewer signals, labels or categories"
    for stream in plan.builder.streams:
        if stream.output.key == key and stream.queue - excess >= 1024:
            key, remedy = f"{key}.queue", f"Shorten it to {(stream.queue - excess) // 1024}KB or less"
            break
    sizes = f"{_kilobytes(heap.needed)} of heap, and the {plan.builder.board.title} has {_kilobytes(heap.available)}"
    raise UserError(f"{key}: the gateway needs {sizes}. {remedy}, or use a larger board.")


def load_of(plan: Plan, stream: Stream) -> Load:
    rates = {offer: _rate(plan, offer) for offer in stream.offers}
    sizes = {offer: stream.line_bytes.get(offer) or _coded_bytes(offer) for offer in stream.offers}
    if stream.frame_size:
        opening = min(RESTATED_BYTES * len(stream.offers), stream.frame_size * 3 // 4)
        framed = (stream.frame_size + FRAMING_BYTES) / (stream.frame_size - opening)
        usable = stream.queue - stream.frame_size if stream.queue > 2 * stream.frame_size else stream.queue // 2
    else:
        framed, usable = 1, int(stream.queue / (1 + PREFIX / min(sizes.values())))
    rate = framed * sum(rates[offer] * sizes[offer] for offer in stream.offers)
    unknown = [offer.channel.name for offer in stream.offers if not rates[offer]]
    points = [size for offer, size in sizes.items() if offer.channel.kind != "report"]
    held = int(usable / framed / max(points or sizes.values()))
    return Load(sum(rates.values()), rate, held, usable / rate if rate else None, unknown)


def _rate(plan: Plan, offer: Offer) -> float:
    period = offer.signals[0].asset.period
    return float(1 / (max(period, offer.channel.min_interval) * plan.builder.tick)) if period else 0


def _coded_bytes(offer: Offer) -> float:
    signal = offer.signals[0]
    if offer.channel.kind == "report":
        return RESTATED_BYTES + ENTRY_BYTES * offer.channel.entries
    bits = (signal.high - signal.low).bit_length()
    return RESTATED_BYTES if bits > WIDEST_STEP_BITS else TIME_BYTES + (bits + 4) / 8


def _kilobytes(size: int) -> str:
    return f"{ceil(size / 1024):,} KB"
