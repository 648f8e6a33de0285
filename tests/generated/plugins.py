"""A plug-in for each role. They use only whole numbers, so MicroPython gives the same results as CPython.

Their options give the kind of each point that they make.
"""

from swinggate.plugin import Plugin

LABELS = ("idle", "running", "1.50", "1.5")


class Maker(Plugin):
    def start(self):
        self.count = 0

    def make(self, reading):
        self.count = (self.count + 1) % 10_000
        for name, kind in self.options.items():
            phase = self.count + 7 * len(name)
            if kind == "number":
                reading[name] = abs(phase % 90 - 45) + phase % 13 * 7 % 3
            else:
                reading[name] = LABELS[phase // 5 % len(LABELS)] if kind == "text" else phase % 11 < 4


class Input(Maker):
    def read(self, reading):
        self.make(reading)


class Filter(Maker):
    def process(self, reading):
        self.make(reading)
        return self.count % 17 != 0


class Action(Maker):
    def process(self, reading, result):
        self.make(result)


class FrameAction(Maker):
    def process_frame(self, frame, index, result):
        self.make(result)


class Output(Maker):
    def write(self, point):
        self.count = (self.count + 1) % 5
        return self.count != 0
