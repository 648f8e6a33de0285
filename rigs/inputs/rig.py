"""Runs a gateway file's input on a fake board, and gives what it read in engineering units."""

import inspect
from array import array
from functools import cache
from itertools import cycle
from math import inf
from pathlib import Path
from unittest.mock import patch

from rigs.inputs import fake_board, player
from rigs.inputs.fake_board import Board
from rigs.replays import gateway_of
from swinggate.core.adapter import Adapter
from swinggate.core.block import FIRST, STOP, WIDTH, take
from swinggate.core.clock import TICK_BITS
from swinggate.maths.decades import DECADES, load
from swinggate.quality import ABSENT, BAD, NO_READING
from swinggate_host.adapters import uart_input
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_modules, compile_plan, write_files

EXAMPLES = Path(__file__).parents[2] / "boards" / "examples"


@cache
def plan_of(source):
    """From an example's name, or the keys of one input and any filters. Actions and outputs are left out."""
    is_example = source.isidentifier()
    gateway = load_gateway(EXAMPLES / f"{source}.toml") if is_example else gateway_of(f"[[input]]\nrx = 1\n{source}")
    gateway.entries = [entry for entry in gateway.entries if entry.role in ("input", "filter")]
    with patch.object(uart_input, "SLOWEST_BY_DMA", inf):  # the fake board has only a driver
        return make_plan(gateway)


def install_player(source, architecture, folder):
    """Compiles the plan, the fake board and the player into a folder, for MicroPython to import."""
    helpers = {"fake_board": inspect.getsource(fake_board), "player": inspect.getsource(player)}
    write_files(compile_plan(plan_of(source), architecture) | compile_modules(helpers, architecture), folder)


@cache
def _builder(source):
    namespace = {}
    exec(plan_of(source).source, namespace)
    return namespace["build"]


class _Forwards:
    """CPython counts a negative index from the end, where viper would read other memory."""

    def __getitem__(self, index):
        assert isinstance(index, slice) or index >= 0
        return super().__getitem__(index)

    def __setitem__(self, index, value):
        assert index >= 0
        super().__setitem__(index, value)


class StrictBytes(_Forwards, bytearray):
    pass


class StrictWords(_Forwards, array):
    pass


def _make_strict(owner):
    made = {}
    for name, value in vars(owner).items():
        if type(value) in (array, bytearray):
            strict = StrictWords("i", value) if type(value) is array else StrictBytes(value)
            setattr(owner, name, made.setdefault(id(value), (strict, value))[0])


class Tap(Adapter):
    def __init__(self):
        super().__init__()
        self.running = True
        self.rows = []

    def process(self, block):
        rows = block.rows
        self.rows += [list(rows[at : at + rows[WIDTH]]) for at in range(rows[FIRST], rows[STOP], rows[WIDTH])]


class Rig:
    def __init__(self, source, board=None, strict=False):
        self.plan = plan_of(source)
        self.board = board or Board()
        self.build = _builder(source)
        self.gateway = self.build(self.board.hardware)
        self.input = self.gateway.router.adapters[0]
        self.taps = {asset.name: Tap() for asset in self.plan.builder.assets}
        adapters = zip(self.plan.adapters, self.gateway.router.adapters, strict=True)
        filters = [adapter for planned, adapter in adapters if planned.role == "filter" and planned.type != "overdue"]
        for block, tap in zip(self.gateway.blocks, self.taps.values(), strict=True):
            block.readers = (*(reader for reader in block.readers if reader in filters), tap)
            block.deliver = lambda block=block: take(block.rows) and self.gateway.router.carry_on(block, 0, None)
        if strict:
            for owner in (self.input, *self.gateway.blocks):
                _make_strict(owner)
            if hasattr(self.input, "intake"):
                self.input.intake = memoryview(self.input.buffer)[-1 - len(self.input.intake) : -1]
        self.gateway.router.start()

    def step(self, us):
        self.board.wait(us)
        self.gateway.step()
        assert not self.input.errors, self.input.error

    def idle(self, ms, step_ms=1):
        for _ in range(ms // step_ms):
            self.step(1000 * step_ms)
        self.gateway.router.route()
        return self

    def feed(self, stream, sizes=(200,)):
        """Sends bytes at the line's speed, with a pass of the loop after each piece."""
        board = self.board
        board.stream += stream
        for size in cycle(sizes):
            size = min(size, len(board.stream) - board.arrived)
            board.arrived += size
            self.step(size * 10**7 // board.options["baudrate"])
            while board.any() or self.input.backlog:
                self.step(0)
            if board.arrived == len(board.stream):
                return self.idle(0)

    @property
    def counters(self):
        return dict(zip(self.plan.adapters[0].counters, self.input.counters, strict=False))

    @property
    def note(self):
        return bytes(self.input.note[: self.input.note_length])

    def rows(self, asset=None):
        return self.taps[asset or next(iter(self.taps))].rows

    def times(self, asset=None):
        return [(row[0] << TICK_BITS) + row[1] for row in self.rows(asset)]

    def readings(self, asset=None):
        """A dict for each row, with `bad(flags)` for a bad value and no key for an absent one; or a gap's reason."""
        signals = next(each for each in self.plan.builder.assets if asset in (None, each.name)).signals
        return [
            row[5] & NO_READING
            or {signal.point: self._value(signal, row) for signal in signals if row[signal.at + 1] != ABSENT}
            for row in self.rows(asset)
        ]

    def column(self, point, asset=None):
        return [reading[point] for reading in self.readings(asset) if isinstance(reading, dict) and point in reading]

    def _value(self, signal, row):
        stored, flags = load(row, signal.at), row[signal.at + 1]
        if flags & ~DECADES:
            return bad(flags)
        if signal.table:
            table = self.gateway.labels[signal.table.index]
            return table.text[table.start(stored) : table.start(stored + 1)].decode(errors="replace")
        return (stored + signal.bias) * signal.resolution


def bad(flags=0):
    return ("bad", flags | BAD)
