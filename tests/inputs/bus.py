"""Modbus devices, on a line where bytes take their time."""

import struct

from tests.inputs.fake_board import Board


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


class Line(Board):
    """`answer(request)` gives what comes back. That starts `delay_us` after the request has left."""

    def __init__(self, answer, delay_us=2000):
        super().__init__()
        self.answer = answer
        self.delay_us = delay_us
        self.elapsed_us = self.sent_us = 0
        self.coming = []  # when each byte will have arrived, and the byte
        self.requests = []

    def write(self, frame):
        byte_us = 10**7 / self.options["baudrate"]
        self.requests.append(bytes(frame))
        self.sent_us = self.elapsed_us + len(frame) * byte_us
        reply = enumerate(self.answer(bytes(frame)), 1)
        self.coming = sorted(self.coming + [(self.sent_us + self.delay_us + at * byte_us, byte) for at, byte in reply])

    def txdone(self):
        return self.elapsed_us >= self.sent_us

    def wait(self, us):
        super().wait(us)
        self.elapsed_us += us
        while self.coming and self.coming[0][0] <= self.elapsed_us:
            self.stream += bytes([self.coming.pop(0)[1]])
            self.arrived += 1
