"""Plans a link's port on the radio."""

import re
from fractions import Fraction
from ipaddress import IPv4Address

from swinggate.wifi import radio
from swinggate.wifi.port import BEAT_MS
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call, Name
from swinggate_host.model.parts import PlannedAdapter
from swinggate_host.model.slots import in_slots
from swinggate_host.wire.wifi import COUNTERS

LAST_PORT = 65535
CONNECTION_HEAP = 1500  # two AES keys of 300 bytes, a socket and a request. The budget's reserve covers the garbage
DNS, MULTICAST_DNS = ("", 53), ("224.0.0.251", 5353)
_HOST_NAME = re.compile(r"(?=.{1,253}$)([A-Za-z0-9_-]{1,63}\.)*[A-Za-z][A-Za-z0-9-]{0,62}")


def split_collector(written: str) -> tuple[str, int]:
    """Raises ValueError unless it is an IPv4 address or a name, and a port."""
    host, _, port = written.rpartition(":")
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) <= LAST_PORT or not host:
        raise ValueError('give the computer that runs `collect` and its port, like "192.168.1.10:7700"')
    if not is_host_name(host):
        try:
            is_one_computer = not (address := IPv4Address(host)).is_unspecified and not address.is_multicast
        except ValueError:
            is_one_computer = False
        if not is_one_computer:
            raise ValueError(f"{host[:60]!r} is neither the IPv4 address nor the name of a computer")
    return host, int(port)


def is_host_name(host: str) -> bool:
    return bool(_HOST_NAME.fullmatch(host))


def plan_wifi(builder: Builder, link: PlannedAdapter, collector: str, slack: Fraction) -> Call:
    """`slack` is how much longer than usual the collector may keep silent."""
    if builder.target.hosted:
        raise builder.error("port", "a program of your own keeps the radio to itself. Use `deploy`, or another port.")
    builder.pins.claim_radio(builder.where("port"))
    link.counters = in_slots(COUNTERS, radio.COUNTERS)
    link.heap += CONNECTION_HEAP
    host, number = split_collector(collector)
    resolver = None
    if is_host_name(host):
        name = b"".join(bytes([len(label)]) + label for label in host.encode().split(b".")) + b"\0"
        server = MULTICAST_DNS if host.lower().endswith(".local") else DNS
        resolver = Call("swinggate.wifi.resolver.Resolver", HARDWARE, name, *server)
    arguments = HARDWARE, link.variable, builder.gateway_name.encode(), host, number, resolver, 1000 * slack // BEAT_MS
    port = Call("swinggate.wifi.port.WifiPort", *arguments)

    def finish(_: str) -> None:
        if not builder.pins.is_console_used:  # only now is that known
            link.setup.append(("port.answer_on", (Name(f"{HARDWARE.text}.console"),)))

    builder.finishers.append(finish)
    return port
