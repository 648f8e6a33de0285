"""Runs a plan on stand-in hardware, the same on CPython and MicroPython, and gives all that its outputs wrote."""

from swinggate.core.gateway import Hardware

PASS_US = 10_000
FIRST_TICKS_US = 0x3FFFFFFF - 3_000_000


class Planted(Exception):
    def __repr__(self):
        return "planted"


class Pin:
    """An input changes every so many passes. Its handler is called as it is read."""

    IN, OUT, PULL_UP, PULL_DOWN = 0, 1, 1, 2
    turn = 0

    def __init__(self, number, mode=None, pull=None, value=0):
        self.number, self.handler, self.handled = number, None, 0

    def irq(self, handler):
        self.handler = handler

    def edges(self):
        return Pin.turn // (3 + 9 * self.number)

    def value(self, level=None):
        if self.handler and self.handled != self.edges():
            self.handled = self.edges()
            self.handler(self)
        return 1 - self.edges() % 2


class Counter:
    """An ESP32's, or an RP2's state machine."""

    FALLING = 2

    def __init__(self, unit, _, **options):
        self.per_pass = 1 + 7 * unit

    def value(self, new):
        return self.per_pass

    def get(self):
        return (100 - Pin.turn * self.per_pass) & 0x3FFFFFFF

    def ignore(self, _):
        pass

    put = active = exec = ignore


class Rp2:
    StateMachine = Counter

    def asm_pio(self, **options):
        return lambda program: program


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
    Pin, Counter, ADC, mem32 = Pin, Counter, Adc, Registers()

    def __init__(self):
        self.us, self.uarts = FIRST_TICKS_US, {}

    def advance(self):
        self.us = (self.us - 0x3FFFFFFF - 1 + PASS_US) & 0x3FFFFFFF
        Pin.turn += 1

    def UART(self, number, **_):
        return self.uarts.setdefault(number, Port())


def started(build):
    Pin.turn = 0
    machine = Machine()
    hardware = Hardware(lambda: machine.us, 0x3FFFFFF0)
    hardware.machine, hardware.rp2, hardware.console, hardware.sleep_us = machine, Rp2(), Port(), lambda _: None
    gateway = build(hardware)
    gateway.router.start()
    return gateway


def play(build, passes, hear):
    """`hear(turn, uart, written)` gives the bytes that a UART receives before that pass."""
    gateway = started(build)
    hardware, machine, router = gateway.hardware, gateway.hardware.machine, gateway.router
    for turn in range(passes):
        machine.advance()
        for number, uart in machine.uarts.items():
            uart.received += hear(turn, number, bytes(uart.written[uart.taken :]))
            uart.taken = len(uart.written)
        gateway.step()
        if turn % 40 == 0 and 0 <= turn // 40 - 8 < len(router.adapters):  # each fails once, and is started again
            router.fail(router.adapters[turn // 40 - 8], Planted(), gateway.clock.era, gateway.clock.tick)
    router.flush()
    ports = [hardware.console] + [machine.uarts[number] for number in sorted(machine.uarts)]
    queues = [output.queue.ring for output in router.outputs if hasattr(output, "encoder")]
    errors = [adapter.error for adapter in router.adapters if adapter.error not in (b"", b"planted")]
    return errors, [bytes(port.written) for port in ports] + [bytes(queue) for queue in queues]
