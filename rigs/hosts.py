"""A small host that acks, for a simulated board or for the emulated Pico running the real main.py."""

import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import serial

from emulators.runtimes import END_OF_TEXT, RAW_REPL, _stage
from rigs.replays import gateway_of
from swinggate.maths.decades import multiplier
from swinggate.outputs.protocol import ACK, ACK_SPOOL, ASK_AGAIN, ASK_HEALTH, ASK_HELLO
from swinggate.startup.trial import ACTIVE
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import write_files
from swinggate_host.release.files import RELEASES, main_source, release_files
from swinggate_host.serving import simulated_board
from swinggate_host.wire.capture import Capture
from swinggate_host.wire.frames import Data, Deframer, Health, Hello, Rejected, Spooled, command
from swinggate_host.wire.payload import CHANNEL, FLAGS, TICKS, VALUE
from swinggate_host.wire.spooled import SpoolReader

EXAMPLES = Path(__file__).parents[1] / "boards" / "examples"


def plan_of(toml):
    return make_plan(gateway_of(toml))


def ramp(pin, seconds):
    """A count for each millisecond, so that a value tells when it was sampled."""
    return 1000 * seconds


class Host:
    """A subclass gives `send`, and `listen`, which lets a little time go by and returns the bytes that came."""

    def __init__(self):
        self.received = bytearray()
        self.deframer = Deframer()
        self.frames = []
        self.hello = None
        self.wanted = 0
        self.spools = defaultdict(SpoolReader)

    def exchange(self):
        content = self.listen()
        self.received += content
        frames = self.deframer.feed(content)
        self.frames += frames
        closed = [frame for frame in frames if isinstance(frame, Data) and not frame.is_open]
        for frame in frames:
            if isinstance(frame, Hello):
                self.hello = frame
            elif frame in closed and (frame.is_oldest or frame.sequence == self.wanted):
                self.wanted = frame.sequence + 1
            elif isinstance(frame, Rejected) and self.hello:
                self.order(ASK_AGAIN)
            elif isinstance(frame, Spooled):
                self.spools[frame.seed].take(frame)
                self.order(ACK_SPOOL, self.spools[frame.seed].ack)
        if closed:
            self.order(ACK, self.wanted)
        return frames

    def order(self, kind, argument=0):
        self.send(command(kind, argument, 0 if kind == ASK_HELLO else self.hello.seed))

    def wait_for(self, kind):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            for frame in self.exchange():
                if isinstance(frame, kind):
                    return frame
        raise TimeoutError(f"no {kind.__name__} came, only {bytes(self.received[-500:])}")

    def health(self):
        self.order(ASK_HEALTH)
        return self.wait_for(Health)

    def run(self, seconds):
        end = self.board.seconds + seconds
        while self.board.seconds < end:
            self.exchange()

    def points(self, channel=0):
        """(ticks, value in the signal's unit, flags) of each point of the last boot."""
        capture = Capture(bytes(self.received))
        boot = capture.boots[-1]
        resolution = float(boot.hello.description.channels[channel].resolution)
        rows = [row for rows in capture.rows(boot) for row in rows.tolist() if row[CHANNEL] == channel]
        return [(row[TICKS], row[VALUE] * multiplier(row[FLAGS]) * resolution, row[FLAGS]) for row in rows]


class SimulatedHost(Host):
    def __init__(self, toml, **options):
        super().__init__()
        self.board = simulated_board(plan_of(toml), **options)
        self.send = self.board.send
        self.wait_for(Hello)

    def listen(self):
        self.board.step()
        return self.board.receive()


class PortHost(Host):
    def __init__(self, board, port):
        super().__init__()
        self.board, self.port = board, port
        self.send = port.write

    def listen(self):
        return self.port.read(max(1, self.port.in_waiting))


def board_files(plan, script=""):
    """Linking keeps only the names that `main.py` and this script spell out."""
    release = release_files(plan, "armv6m", script)
    files = {f"{RELEASES[1:]}/first/{name}": content for name, content in release.items()}
    return files | {ACTIVE[1:]: b"first\n", "main.py": main_source().encode()}


@contextmanager
def emulated(pico, files, script="import machine; machine.reset()", counts=None, uart=None, **options):
    """A PortHost on a Pico that has these files and has begun the script, which by default boots them.

    `uart` is bytes for UART0, or the path of a FIFO that carries them.
    """
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_files(files, folder / "files")
        image, unpack = _stage(script, folder / "files")
        feeds = {"flash": image, "adc": counts and " ".join(map(str, counts)).encode(), "uart": uart}
        feeds = {kind: content for kind, content in feeds.items() if content}
        write_files({kind: content for kind, content in feeds.items() if not isinstance(content, Path)}, folder)
        paths = {kind: content if isinstance(content, Path) else folder / kind for kind, content in feeds.items()}
        with (
            pico.serve(folder / "pico", **paths, **options) as board,
            serial.Serial(board.port, timeout=0.02) as port,
        ):
            port.write(RAW_REPL + unpack + END_OF_TEXT)
            yield PortHost(board, port)
