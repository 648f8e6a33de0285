"""A UART and a clock for the inputs' tests. It runs on CPython and on MicroPython, where it allocates nothing."""

from swinggate.core.gateway import Hardware

STATUS_REGISTER = 0x40034004


class Pin:
    OUT = 1

    def __init__(self, number, mode=None, value=0):
        self.level = value

    def irq(self, handler):
        pass

    def value(self, level):
        self.level = level


class Board:
    """Stands in for `machine`, and for its one UART, which has received `stream` up to `arrived`."""

    Pin = Pin

    def __init__(self):
        self.now_us = 0
        self.mem32 = {STATUS_REGISTER: 0}
        self.stream = b""
        self.arrived = self.taken = 0
        self.hardware = Hardware(self.ticks_us, 1)
        self.hardware.machine = self.hardware.console = self

    def ticks_us(self):
        return self.now_us

    def wait(self, us):
        self.now_us = (self.now_us - 0x3FFFFFFF - 1 + us) & 0x3FFFFFFF

    def UART(self, number, **options):
        self.options = options
        return self

    def any(self):
        return self.arrived - self.taken

    def readinto(self, buffer, count):
        assert 0 < count <= self.any(), "this read would block"
        for at in range(count):
            buffer[at] = self.stream[self.taken + at]
        self.taken += count
        return count

    def flush(self):
        pass


class Bus(Board):
    """Answers each request at once, from a list of (request, reply)."""

    def __init__(self, replies):
        super().__init__()
        self.replies = replies
        self.writes = 0

    def write(self, frame):
        self.writes += 1
        for request, reply in self.replies:
            if frame == request:
                self.stream, self.arrived, self.taken = reply, len(reply), 0
