"""A fault run over Wi-Fi. The cable's noise spoils datagrams, and the radio has faults of its own."""

from dataclasses import replace

from rigs.wifi import Network
from swinggate_sim.faults import radio
from tests.faults.deploys import DeployRun
from tests.faults.harness import Killed, Run
from tests.faults.rigs import Setup, Tank
from tests.faults.taps import after
from tests.faults.truth import require

NOTICING = 31  # seconds after a fault within which either end gives the connection up
FIRST_JOIN = 6
# After the last fault. The port counts beats, and the slow passes of a run make those up to 0.9 s long, not 0.5.
REJOINING = 45  # a round of silence, a join and a handshake
RESTARTING = 300  # if the radio must be restarted. Each later restart waits four times as long as the silence before it


class WifiSetup(Setup):
    @property
    def text(self):
        return super().text.replace('"pico"', '"pico_w"') + 'port = "wifi"\ncollector = "127.0.0.1:7700"\n'


def wifi_tank(seed):
    setup = WifiSetup.of(seed)
    return Tank(setup if setup.line == "esp32" else replace(setup, line="pico"))


class WifiRun(Run):
    """Data may wait while the two ends are apart. They may part only after a fault, and must soon meet again."""

    def __init__(self, schedule, rig, path):
        self.apart_since = self.disturbed_at = 0.0
        self.patience = FIRST_JOIN
        super().__init__(radio.with_radio_faults(schedule), rig, path)
        self.network = network = Network({"site": self.board.radio.secrets["KEY"]})
        network.radios.append(self.board.radio)
        # A radio takes long enough to start for a reading to fall due before the boot is tapped.
        after(self.board.radio, "boot", lambda board: setattr(board, "sensor", None))
        network.up = lambda datagram: [self.up.carry(datagram, self.active)]
        network.down = lambda datagram: [self.down.carry(datagram, self.active)]

    def _tap(self):
        super()._tap()
        board, wlan, active = self.board, self.board.radio.wlan, self.board.radio.wlan.active
        board.sensor, self.disturbed_at = self.rig.sensor, board.seconds
        self.apart_since = min(self.apart_since or board.seconds, self.taps.boot.began)

        def timed(is_on):
            began = board.seconds
            active(is_on)
            self.truth.upsets.append((began, board.seconds))

        wlan.active = timed

    def _connect(self):
        self.network.attach(self.collector)
        after(self.collector, "connect", lambda *_: self.truth.connections.append(self.board.seconds))

    def _begin(self, fault):
        radio.begin(self.board.radio, fault)
        super()._begin(fault)

    def _note_faults(self):
        radio.suffer(self.board.radio, self.active)
        self.disturbed_at, self.patience = self.board.seconds, max(self.patience, REJOINING)
        super()._note_faults()

    def _settle(self):
        self._advance()
        while self.apart_since is not None:
            self._advance()
        super()._settle()

    def _advance(self, seconds=None):
        super()._advance(seconds)
        board, now = self.board, self.board.seconds
        if self.active or board.at_repl:
            self.disturbed_at = now
        if not self._are_joined():
            if self.apart_since is None:
                require(now - self.disturbed_at < NOTICING, "a sound link lost its connection")
                self.apart_since = self.disturbed_at
            if board.radio.needs == "restart":
                self.patience = max(self.patience, RESTARTING, 4 * (self.disturbed_at - self.apart_since))
            require(now - self.disturbed_at < self.patience, "it has not reconnected, long after the last fault")
        elif self.apart_since is not None:
            self.truth.spells.append((self.apart_since, now))
            self.apart_since, self.patience = None, REJOINING

    def _are_joined(self):
        network, connection = self.board.radio, self.taps.link.port.connection
        sessions = self.collector.sessions.values() if self.collector else ()
        is_heard = any(
            each.link and each.link.admitted and each.link.hello.boot == self.taps.boot.id for each in sessions
        )
        return (
            is_heard and connection.sealing and connection.received and network.wlan.is_joined() and not network.needs
        )

    def _serve(self, _):
        network, collector, link = self.network, self.collector, self.taps.link
        network.collector = collector
        network.deliver()
        try:
            network.write(collector.step() if collector else {})
        except Killed:
            collector.close()
            self.collector = None
        is_moving = self.board.radio.is_busy() or link.port.at < link.port.stop or link.port.next < link.port.filled
        self.is_busy = bool(is_moving and link.running and not self.board.at_repl)


class WifiDeployRun(WifiRun, DeployRun):
    pass
