"""The input of the gateway under test. It passes on what the simulated board's sensor says, once it has one."""

from swinggate.plugin import Plugin


class Probe(Plugin):
    def read(self, reading):
        sensor = getattr(self.hardware.machine.board, "sensor", None)
        for name, value in ((sensor and sensor.read()) or {}).items():
            reading[name] = value
