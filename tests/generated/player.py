"""Runs a plan on stand-in hardware, the same on CPython and MicroPython, and gives all that its outputs wrote."""

from swinggate.core.gateway import Hardware

PASS_US = 10_000
FIRST_TICKS_US = 0x3FFFFFFF - 3_000_000


class Pin:
    OUT = 1

    def __init__(self, number, mode=None, value=0):
        self.number = number

    def value(self, level):
        pass


class Adc:
    ATTN_0DB, ATTN_2_5DB, ATTN_6DB, ATTN_11DB = range(4)

    def __init__(self, pin, atten=None):
        self.count = 0

    def read_u16(self):
        self.count += 1
        return (600 + abs(self.count * 37 % 5000 - 2500) + self.count % 7 * 9) << 4

    def read_uv(self):
        return (self.read_u16() >> 4) * 800


class Registers:
    def __getitem__(self, address):
        return 0

    def __setitem__(self, address, value):
        pass


class Port:
    """A UART, or the console. Nothing acks, so a link's queue fills."""

    def __init__(self):
        self.received, self.written, self.taken = b"", bytearray(), 0

    def any(self):
        return len(self.received)

    def readinto(self, buffer, count):
        for at in range(count):
            buffer[at] = self.received[at]
        self.received = self.received[count:]
        return count

    def write(self, buffer, *span):
        at, count = span or (0, len(buffer))
        self.written.extend(buffer[at : at + count])
        return count

    def read(self):
        return -1

    def txdone(self):
        return True

    def ignore(self, *_):
        pass

    listen = pad_with = flush = ignore


class Machine:
    Pin, ADC, mem32 = Pin, Adc, Registers()

    def __init__(self):
        self.us, self.uarts = FIRST_TICKS_US, {}

    def UART(self, number, **_):
        return self.uarts.setdefault(number, Port())


def play(build, passes, hear):
    """`hear(turn, uart, written)` gives the bytes that a UART receives before that pass."""
    machine = Machine()
    hardware = Hardware(lambda: machine.us, 0x3FFFFFF0)
    hardware.machine, hardware.console, hardware.sleep_us = machine, Port(), lambda _: None
    gateway = build(hardware)
    gateway.router.start()
    for turn in range(passes):
        machine.us = (machine.us + PASS_US) & 0x3FFFFFFF
        for number, uart in machine.uarts.items():
            uart.received += hear(turn, number, bytes(uart.written[uart.taken :]))
            uart.taken = len(uart.written)
        gateway.step()
    gateway.router.flush()
    ports = [hardware.console] + [machine.uarts[number] for number in sorted(machine.uarts)]
    queues = [output.queue.ring for output in gateway.router.outputs if hasattr(output, "encoder")]
    errors = [adapter.error for adapter in gateway.router.adapters if adapter.errors]
    return errors, [bytes(port.written) for port in ports] + [bytes(queue) for queue in queues]
