"""Simulated gateways, their collector and a deploy through it, on a virtual clock."""

from contextlib import contextmanager
from functools import cache
from random import Random
from unittest.mock import patch

from rigs.replays import gateway_of
from rigs.wifi import WifiSite, key_of, radio_for
from swinggate.outputs.receiver import RELEASES
from swinggate.startup.trial import ACTIVE
from swinggate_host.collector.core import Collector
from swinggate_host.collector.relay import Relay
from swinggate_host.collector.session import Clocks
from swinggate_host.deploy import remote, simulated
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.files import release_files
from swinggate_host.serving import simulated_board
from tests.collector.rig import START_US, query

PASS = 0.004  # seconds
FIRST = f"{RELEASES}/release-1"
RANGE = '[[filter]]\ntype = "range"\nmin = 0'  # it changes the linked firmware, which is most of a release


@cache
def plan_of(deviation=8, name="pump", board="pico", link="", more=""):
    """`tank.count` is sent whole, so that any loss shows."""
    pins = (26, 27) if board.startswith("pico") else (32, 33)
    return make_plan(
        gateway_of(f"""
        name = "{name}"
        board = "{board}"
        [[input]]
        type = "adc"
        name = "tank"
        period = "200ms"
        points = {{ count = {{ pin = {pins[0]} }}, level = {{ pin = {pins[1]} }} }}
        [[action]]
        type = "door"
        signals = ["tank.level"]
        deviation = {deviation}
        {more}
        [[output]]
        type = "link"
        {link}
        """)
    )


_FILES = {}


def files_of(plan, architecture=None):
    """As `release_files`, which takes a second."""
    key = plan.digest, architecture or plan.builder.board.architectures[0]
    if key not in _FILES:
        _FILES[key] = release_files(plan, key[1])
    return _FILES[key]


@contextmanager
def compiling_once():
    with patch.object(remote, "release_files", files_of), patch.object(simulated, "release_files", files_of):
        yield


class Gateway:
    """A board that has had `plan` deployed over USB, and can boot whichever is `coming`."""

    def __init__(self, plan, **options):
        self.name, self.coming, self.samples = plan.header.name, plan, 0
        self.board = board = simulated_board(plan, adc=self._convert, **options)
        simulated.accept_deploys(board, plan, lambda: self.coming)
        for name, content in files_of(plan).items():
            board.files[f"{FIRST}/{name}"] = content
        board.files[ACTIVE] = "release-1\n"
        board.cut_power()
        self.samples = 0

    def _convert(self, pin, seconds):
        self.samples += pin in (26, 32)
        return 500 + int(seconds * 37) % 2000

    def release(self):
        """The files that the next boot would run."""
        files = self.board.files
        folder = f"{RELEASES}/{files[ACTIVE].split()[0]}/"
        return {path.removeprefix(folder): files.read_bytes(path) for path in files if path.startswith(folder)}


class Deploying:
    """What a site with a `gateway` can do, be it wired or not."""

    def deploying(self, plan, secret_files=None, port=None, limit=10, pause=0.04):
        """Yields the deploy after each of its questions, and returns its outcome. To kill it, stop asking."""
        self.gateway.coming = plan
        deploy = remote.RemoteDeploy(plan, secret_files or {}, port, limit, lambda: self.seconds, self.chance)
        steps, answer = deploy.steps(), None
        try:
            while True:
                question = steps.send(answer)
                answer = self.relay.answer(question) if self.collector else None
                self.run(pause)
                yield deploy
        except StopIteration as end:
            return end.value

    def deploy(self, plan, meanwhile=lambda remote: None, **options):
        steps = self.deploying(plan, **options)
        try:
            while True:
                meanwhile(next(steps))
        except StopIteration as end:
            return end.value

    def query(self, sql, *parameters):
        return query(self.path, sql, *parameters)

    def lost(self, seconds=3, gateway=None):
        """How many of its samples the store lacks."""
        gateway = gateway or self.gateway
        taken = gateway.samples
        gateway.board.gateway.router.adapters[0].running = False
        self.run(seconds)
        sql = "SELECT count(value) FROM points WHERE gateway = ? AND signal = 'tank.count'"
        return taken - self.query(sql, gateway.name)[0][0]


class Site(Deploying):
    """`up` and `down` may spoil the first gateway's bytes. `carried` has all that was sent to it."""

    def __init__(self, path, *gateways):
        self.path, self.gateways, self.seconds = path, gateways, 0.0
        self.gateway, self.board = gateways[0], gateways[0].board
        self.up = self.down = lambda content: content
        self.carried = bytearray()
        self.warnings, self.chance = [], Random(0)
        self.collector = None
        self.start_collector()
        self.run(1)

    def start_collector(self):
        clocks = Clocks(lambda: round(self.seconds * 1e6), lambda: START_US + round(self.seconds * 1e6))
        self.collector = Collector(self.path, clocks, self.warnings.append)
        self.collector.connection.execute("PRAGMA synchronous = OFF")
        self.relay = Relay(self.collector)
        for number in range(len(self.gateways)):
            self.collector.connect(f"port{number}")

    def kill_collector(self):
        if self.collector:
            self.collector.close()
        self.collector = None

    def step(self):
        self.seconds += PASS
        for number, gateway in enumerate(self.gateways):
            if gateway.board.seconds < self.seconds:  # it is ahead after a stall
                gateway.board.step(PASS)
            sent = gateway.board.receive()
            if self.collector and (received := sent if number else self.up(sent)):
                self.collector.receive(f"port{number}", received)
        for port, outgoing in self.collector.step().items() if self.collector else ():
            if port == "port0":
                self.carried += outgoing
                outgoing = self.down(outgoing)
            self.gateways[int(port[4:])].board.send(outgoing)

    def run(self, seconds):
        for _ in range(round(seconds / PASS)):
            self.step()


class RadioSite(WifiSite, Deploying):
    def __init__(self, path, plan, air=None):
        super().__init__(path)
        self.gateway, self.chance = Gateway(plan, radio=radio_for("pump", air=air)), Random(0)
        self.board = self.gateway.board
        self.boards.append((self.board, -self.board.seconds))
        self.network.radios.append(self.board.radio)
        self.network.keys["pump"] = key_of("pump")
        self.start_collector()
        self.run_until(lambda: self.collector.stored, 60)

    def start_collector(self):
        super().start_collector()
        self.relay = Relay(self.collector)

    def run(self, seconds, step=PASS):
        super().run(seconds, step)
