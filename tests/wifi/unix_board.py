"""Runs on MicroPython's Unix port: makes it a board with real sockets, and boots the release in its folder."""

import gc
import os
import socket
import sys
import time

import vfs
from settings import RECONNECTIONS, SAMPLES

SMALL = (1 << 30) - 1
CONNECTIONS, RADIO_RESTARTS = 1, 3
BLOCK = 20  # more readings than can wait in one


class Modules:
    """It stands in for `machine`, `network`, `socket` and `time`, and for all that is made from them."""

    STA_IF = PM_NONE = 0
    STAT_GOT_IP, STAT_WRONG_PASSWORD, STAT_NO_AP_FOUND = 3, -3, -2
    AF_INET, SOCK_DGRAM = socket.AF_INET, socket.SOCK_DGRAM
    behind_us = reads = 0
    state = STAT_GOT_IP

    def __init__(self):
        self.getaddrinfo, self.sleep_us = socket.getaddrinfo, time.sleep_us
        self.ticks_us = lambda: time.ticks_diff(time.ticks_us(), self.behind_us) & SMALL
        self.idle = lambda: time.sleep_us(500)  # taking a method would allocate

    def made(self, *_, **__):
        return self

    WLAN = ADC = Pin = WDT = active = config = connect = disconnect = made

    def feed(self):
        pass

    def unique_id(self):
        return b"unix"

    def reset_cause(self):
        return 1

    def reset(self):
        sys.exit("it has reset")

    def read_u16(self):
        self.reads += 1
        return self.reads << 4 & 0xFFFF

    def status(self, of=None):
        return -55 if of else self.state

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


def growth_while_delivering(supervisor, modules, link):
    """With the garbage collector off. It is measured again if this machine was so busy that the connection broke."""
    before, connections, last = in_use(), link.counters[CONNECTIONS], modules.reads + SAMPLES + BLOCK
    gc.disable()
    while modules.reads < last:
        supervisor.advance(False)
    open_frame = link.queue.next_sequence()
    while link.queue.acked_to <= open_frame:
        supervisor.advance(False)
    grown = gc.mem_alloc() - before
    gc.enable()
    return grown if link.counters[CONNECTIONS] == connections else growth_while_delivering(supervisor, modules, link)


def reconnect(supervisor, modules, link):
    """Its socket dies, and the silence that follows goes by at once."""
    dead, connections = modules.real_socket, link.counters[CONNECTIONS]
    dead.close()
    while modules.real_socket is dead:
        modules.skip(500_000)
        supervisor.advance(False)
    while link.counters[CONNECTIONS] == connections:
        supervisor.advance(False)


def lose_network(supervisor, modules, link):
    """For long enough to restart the radio."""
    connections, modules.state = link.counters[CONNECTIONS], modules.STAT_WRONG_PASSWORD
    modules.real_socket.close()
    while not link.counters[RADIO_RESTARTS]:
        modules.skip(500_000)
        supervisor.advance(False)
    assert link.error == b"wrong password", link.error
    modules.state = modules.STAT_GOT_IP
    while link.counters[CONNECTIONS] == connections:
        supervisor.advance(False)


def in_use():
    gc.collect()
    return gc.mem_alloc()


def main():
    modules = Modules()
    supervisor = boot(modules)
    link = supervisor.gateway.router.outputs[0]
    while not link.queue.acked_to:
        supervisor.advance(False)
    print("grown", growth_while_delivering(supervisor, modules, link))
    lose_network(supervisor, modules, link)
    used = []
    for count in range(RECONNECTIONS + 1):
        reconnect(supervisor, modules, link)
        if not count % (RECONNECTIONS // 4):
            used.append(in_use())
    print("used", *used)
    print("errors", link.errors)


main()
