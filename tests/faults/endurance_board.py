"""Runs on MicroPython: a gateway, its sensor and a host that acks, for many days. Prints each day's free heap."""

import gc
from binascii import crc32, hexlify

import plan
import vfs
from settings import DAYS, FIRST_TICKS_US, OUTAGES, PERIOD_US, SIGNALS

from swinggate.core.gateway import Hardware

ACK, ASK_HELLO, ASK_TIME, ACK_SPOOL = 1, 2, 3, 9
TIME_FRAME = 7
PASS_US = 2000
BLOCK_COUNT, BLOCK_SIZE, ERASE = 4, 5, 6
BLOCKS = 212
ERASED_PAGE = b"\xff" * 256


class Chip:
    """Flash for littlefs, in a file, so that it takes no heap."""

    def __init__(self):
        self.file = open("flash", "w+b")
        for block in range(BLOCKS):
            self.ioctl(ERASE, block)

    def readblocks(self, block, buffer, offset):
        self.file.seek(4096 * block + offset)
        self.file.readinto(buffer)

    def writeblocks(self, block, buffer, offset):
        self.file.seek(4096 * block + offset)
        self.file.write(buffer)

    def ioctl(self, operation, block):
        for offset in range(0, 4096 * (operation == ERASE), 256):
            self.writeblocks(block, ERASED_PAGE, offset)
        return {BLOCK_COUNT: BLOCKS, BLOCK_SIZE: 4096}.get(operation, 0)


class World:
    def __init__(self, capture):
        self.capture = capture
        self.us = FIRST_TICKS_US
        self.is_plugged = False
        self.inbound, self.at = b"", 0
        hardware = Hardware(lambda: self.us, 0x3FFFFFF0)
        hardware.console = self
        vfs.VfsLfs2.mkfs(chip := Chip(), progsize=256)
        hardware.os = vfs.VfsLfs2(chip, progsize=256, mtime=False)
        hardware.open = hardware.os.open
        self.gateway = plan.build(hardware)
        self.link = self.gateway.router.outputs[0]
        self.gateway.router.start()

    def write(self, buffer, at, count):
        if self.is_plugged and buffer[2] != TIME_FRAME:
            self.capture.write(buffer, at, count)
        return count

    def listen(self):
        pass

    def read(self):
        if self.at == len(self.inbound):
            return -1
        self.at += 1
        return self.inbound[self.at - 1]

    def order(self, kind, argument, after_us):
        body = bytes([kind]) + argument.to_bytes(4, "little")
        crc = crc32(body, 0 if kind == ASK_HELLO else self.link.seed)
        self.inbound, self.at = b"#" + hexlify(body + crc.to_bytes(4, "little")) + b"\r", 0
        self.step(after_us)

    def step(self, microseconds):
        self.us = (self.us - 0x3FFFFFFF - 1 + microseconds) & 0x3FFFFFFF
        self.gateway.step()

    def sample(self, number, is_plugged):
        gateway, queue = self.gateway, self.link.queue
        block = gateway.blocks[0]
        at = block.add(gateway.clock.era, gateway.clock.tick, 0) + 4
        block.rows[at] = number
        for signal in range(1, SIGNALS):  # the same as `true_values`
            block.rows[at + 2 * signal] = abs(number * signal % 1400 - 700) + number % 97 * 41 % (signal * signal)
        was_plugged, self.is_plugged, left_us = self.is_plugged, is_plugged, PERIOD_US
        spool = self.link.spool
        while spool.steps or spool.is_due:
            self.step(PASS_US)
            left_us -= PASS_US
        if not is_plugged:
            self.step(left_us)
            return
        while was_plugged and spool.cursor > spool.acked:
            self.order(ACK_SPOOL, spool.files.first % 1024 << 20 | spool.cursor, PASS_US)
            left_us -= PASS_US
        while was_plugged and queue.sent:
            self.order(ACK, queue.sequence + queue.sent, PASS_US)
            left_us -= PASS_US
        self.order(ASK_TIME if was_plugged else ASK_HELLO, 0, left_us)


def main():
    a_day = 86400 * 1000 // (PERIOD_US // 1000)
    with open("capture", "wb") as capture:
        world = World(capture)
        del plan.build
        for day in range(DAYS):
            start, stop = OUTAGES[day % len(OUTAGES)]
            for number in range(a_day):
                world.sample(day * a_day + number, day == DAYS - 1 or not start <= number * 24 // a_day < stop)
            world.inbound, world.at = b"", 0
            world.link.spool.files.close_reader()
            while world.link.spool.steps:
                world.link.spool._step()
            gc.collect()
            print(gc.mem_free())
        world.gateway.router.flush()
        world.is_plugged = True
        world.step(PASS_US)
    print(sum(adapter.errors for adapter in world.gateway.router.adapters))


main()
