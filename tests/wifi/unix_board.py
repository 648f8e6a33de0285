"""Runs on MicroPython's Unix port: makes it a board with real sockets, and boots the release in its folder."""

import gc
import os
import socket
import sys
import time

import vfs
from settings import RECONNECTIONS, SAMPLES

SMALL = (1 << 30) - 1
CONNECTIONS = 1


class Modules:
    """It stands in for `machine`, `network`, `socket` and `time`, and for all that is made from them."""

    STA_IF = PM_NONE = 0
    STAT_GOT_IP, STAT_WRONG_PASSWORD, STAT_NO_AP_FOUND = 3, -3, -2
    AF_INET, SOCK_DGRAM = socket.AF_INET, socket.SOCK_DGRAM
    behind_us = level = 0

    def __init__(self):
        self.getaddrinfo, self.sleep_us = socket.getaddrinfo, time.sleep_us
        self.ticks_us = lambda: time.ticks_diff(time.ticks_us(), self.behind_us) & SMALL
        self.idle = lambda: time.sleep_us(500)  # taking a method would allocate

    def made(self, *_, **__):
        return self

    WLAN = ADC = Pin = WDT = active = config = connect = made

    def feed(self):
        pass

    def unique_id(self):
        return b"unix"

    def reset_cause(self):
        return 1

    def reset(self):
        sys.exit("it has reset")

    def read_u16(self):
        self.level = (self.level + 16) & 0xFFFF
        return self.level

    def status(self, of=None):
        return -55 if of else self.STAT_GOT_IP

    def socket(self, family, kind):
        self.real_socket = socket.socket(family, kind)
        return self.real_socket

    def skip(self, microseconds):
        self.behind_us = (self.behind_us - microseconds) & SMALL


def boot(modules):
    here = vfs.VfsPosix(os.getcwd())
    vfs.umount("/")
    vfs.mount(here, "/")
    sys.path[:] = ["/release"]
    for name in ("machine", "network", "socket", "time"):
        sys.modules[name] = modules
    from swinggate.boot import Supervisor

    supervisor = Supervisor()
    supervisor.advance(False)
    return supervisor


def run_until(supervisor, adapter, count):
    while adapter.processed < count:
        supervisor.advance(False)


def reconnect(supervisor, modules, link):
    """Its socket dies, and the silence that follows goes by at once."""
    dead, connections = modules.real_socket, link.counters[CONNECTIONS]
    dead.close()
    while modules.real_socket is dead:
        modules.skip(500_000)
        supervisor.advance(False)
    while link.counters[CONNECTIONS] == connections:
        supervisor.advance(False)


def in_use():
    gc.collect()
    return gc.mem_alloc()


def main():
    modules = Modules()
    supervisor = boot(modules)
    router = supervisor.gateway.router
    link, reader = router.outputs[0], router.inputs[0].readers[0]
    while not link.queue.acked_to:
        supervisor.advance(False)
    before, acked = in_use(), link.queue.acked_to
    gc.disable()
    run_until(supervisor, reader, reader.processed + SAMPLES)
    while link.queue.acked_to < acked + 3:
        supervisor.advance(False)
    grown = gc.mem_alloc() - before
    gc.enable()
    print("grown", grown)
    used = []
    for count in range(RECONNECTIONS + 1):
        reconnect(supervisor, modules, link)
        if not count % (RECONNECTIONS // 4):
            used.append(in_use())
    print("used", *used)
    print("errors", link.errors)


main()
