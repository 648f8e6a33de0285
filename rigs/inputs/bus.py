"""Modbus devices, on a line where bytes take their time."""

import struct
from math import ceil

from rigs.inputs.fake_board import Board


def framed(body):
    """Appends the CRC, by plain polynomial division."""
    message = int.from_bytes(body, "little") ^ 0xFFFF
    for _ in range(8 * len(body)):
        message = (message ^ 0x14003 if message & 1 else message) >> 1
    return body + message.to_bytes(2, "little")


class Device:
    """Serves `cells` as registers, and their lowest bits as coils."""

    def __init__(self, cells):
        self.cells = cells

    def answer(self, frame):
        device, function, first, count = struct.unpack(">BBHH", frame[:6])
        cells = self.cells[first : first + count]
        if len(cells) < count:
            return framed(bytes([device, function | 128, 2]))
        bits = sum((cell & 1) << at for at, cell in enumerate(cells)).to_bytes((count + 7) // 8, "little")
        content = struct.pack(f">{count}H", *cells) if function > 2 else bits
        return framed(bytes([device, function, len(content)]) + content)


class Laggard:
    """A device that takes `delay(request)` µs over each request, one at a time, or skips it if that is None.

    Register n holds 1000 * n, plus the count of requests that the line had carried, so that a value tells its origin.
    """

    def __init__(self, delay, queues, functions=(1, 2, 3, 4)):
        self.delay, self.queues, self.functions = delay, queues, functions
        self.busy_until = 0

    def hear(self, line, request):
        busy = self.busy_until > line.sent_us
        if request[1] in self.functions and (self.queues or not busy) and (delay := self.delay(request)) is not None:
            reply = Device([1000 * at + len(line.requests) % 1000 for at in range(20)]).answer(request)
            self.busy_until = line.send(reply, max(self.busy_until, line.sent_us) + delay)


class Line(Board):
    """`answer(request)` gives what comes back. That starts `delay_us` after the request has left."""

    def __init__(self, answer, delay_us=2000):
        super().__init__()
        self.answer = answer
        self.delay_us = delay_us
        self.elapsed_us = self.sent_us = 0
        self.coming = []  # when each byte will have arrived, and the byte
        self.requests = []
        self.asked_us = []

    @property
    def byte_us(self):
        return 10**7 / self.options["baudrate"]

    def write(self, frame):
        if frame:
            self.requests.append(bytes(frame))
            self.asked_us.append(self.elapsed_us)
            self.sent_us = self.elapsed_us + len(frame) * self.byte_us
            self.send(self.answer(bytes(frame)) or b"", self.sent_us + self.delay_us)

    def send(self, reply, from_us):
        """Returns when it ends. Replies that overlap are mixed."""
        self.coming = sorted(self.coming + [(from_us + at * self.byte_us, byte) for at, byte in enumerate(reply, 1)])
        return from_us + len(reply) * self.byte_us

    def flush(self):
        self.wait(max(0, ceil(self.sent_us - self.elapsed_us)))

    def wait(self, us):
        super().wait(us)
        self.elapsed_us += us
        while self.coming and self.coming[0][0] <= self.elapsed_us:
            self.stream += bytes([self.coming.pop(0)[1]])
            self.arrived += 1
