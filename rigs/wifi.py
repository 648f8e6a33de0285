"""Simulated Wi-Fi gateways and a real collector, on a virtual clock and with no sockets."""

from random import Random

from swinggate_host.collector.core import Collector
from swinggate_host.collector.listener import Listener
from swinggate_host.collector.session import Clocks
from swinggate_host.secrets_file import secrets_module
from swinggate_host.serving import simulated_board
from swinggate_sim.board.radio import Radio, Sent

START_US = 1_700_000_000 * 10**6
SSID, PASSWORD = b"works", b"correct horse"
LINK = '[[output]]\ntype = "link"\nport = "wifi"\ncollector = "127.0.0.1:7700"\n'


def key_of(name):
    return Random(name).randbytes(32)


def radio_for(name, **options):
    return Radio(secrets_module(SSID, PASSWORD, key_of(name)), **{"seed": name} | options)


class Network:
    """What `UdpTransport` and `Loop` do for a collector. `up` and `down` turn each datagram into those that arrive."""

    def __init__(self, keys=None):
        self.keys = keys or {}
        self.radios = []
        self.warnings = []
        self.up = self.down = lambda datagram: [datagram]
        self.collector = None
        self._random = Random(0)
        self._routes = {}  # by a board's address: its radio, and the address that it knows the collector by

    def attach(self, collector):
        """None is a collector that is not running."""
        self.collector = collector
        self.listener = Listener(self._send, self.warnings.append, self._random.randbytes)
        self.listener.use_keys(self.keys, 0)

    def deliver(self):
        """Gives the collector what has arrived. Pass what its `step` returns to `write`."""
        arrived = [(radio, sent) for radio in self.radios for sent in radio.receive()]
        if not (collector := self.collector):
            return
        now = collector.clocks.monotonic_us()
        for radio, (source, destination, datagram) in arrived:
            self._routes[source] = radio, destination
            for each in self.up(datagram):
                self.listener.receive(each, source, now)
        self.listener.expire(now)
        for event in self.listener.events:
            if event.kind == "received":
                collector.receive(event.port, event.received)
            elif event.kind == "opened":
                collector.connect(event.port, event.gateway)
            else:
                collector.disconnect(event.port)
        self.listener.events.clear()

    def write(self, outgoing):
        for port, content in outgoing.items():
            self.listener.write(port, content)

    def _send(self, datagram, address):
        radio, source = self._routes[address]
        for each in self.down(datagram):
            radio.send(Sent(source, address, each))


class WifiSite:
    def __init__(self, path):
        self.path, self.seconds = path, 0.0
        self.boards = []
        self.network = Network()
        self.warnings = self.network.warnings
        self.collector = None
        self.start_collector()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop_collector()

    def add(self, plan, radio=None, **options):
        """Powers up a board, whose key the collector has. `options` are SimulatedBoard's."""
        name = plan.header.name
        self.network.keys[name] = key_of(name)
        self.network.listener.use_keys(self.network.keys, 0)
        board = simulated_board(plan, radio=radio or radio_for(name), **options)
        self.boards.append((board, self.seconds))
        self.network.radios.append(board.radio)
        return board

    def start_collector(self):
        self.stop_collector()
        clocks = Clocks(lambda: round(self.seconds * 1e6), lambda: START_US + round(self.seconds * 1e6))
        self.collector = Collector(self.path, clocks, self.warnings.append)
        self.collector.connection.execute("PRAGMA synchronous = OFF")
        self.network.attach(self.collector)

    def stop_collector(self):
        if self.collector:
            self.collector.close()
        self.collector = None
        self.network.attach(None)

    def step(self, seconds=0.02):
        """A board that has stalled sits out until the others have caught up."""
        self.seconds += seconds
        for board, since in self.boards:
            if (behind := self.seconds - since - board.seconds) > 0:
                board.step(behind)
        self.network.deliver()
        if self.collector:
            self.network.write(self.collector.step())

    def run(self, seconds, step=0.02):
        for _ in range(round(seconds / step)):
            self.step(step)

    def run_until(self, is_done, limit, step=0.02):
        """Returns the seconds that it took."""
        began = self.seconds
        while not is_done():
            assert self.seconds - began < limit, f"it did not happen in {limit} s"
            self.step(step)
        return self.seconds - began
