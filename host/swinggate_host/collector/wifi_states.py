"""What a Wi-Fi gateway says of its link, in its health and on its console, and what to do about it."""

import re

from swinggate.wifi import port, radio
from swinggate_host.store.notes import AdapterStatus, Status
from swinggate_host.wire.wifi import COUNTERS

REMEDIES = {
    radio.WRONG_PASSWORD: "Mend `password` in secrets.toml, and deploy it again.",
    radio.NO_NETWORK: "Check `ssid` in secrets.toml, and that the network has 2.4 GHz.",
    radio.NOT_JOINED: "Check that the network allows WPA2, and gives addresses by DHCP.",
    radio.NO_RADIO: "Check the board's power supply.",
    port.NO_ADDRESS: "Check `collector` in the gateway file, or give an address.",
    port.NO_ANSWER: "Check its `collector`, that `collect --listen` runs there with its key, and the firewall.",
}
_SIGNAL = COUNTERS[radio.SIGNAL]
_LINE = re.compile(re.escape(port.STATE.decode()) + r"([^\r\n]+)[\r\n]")


def radio_of(status: Status) -> AdapterStatus | None:
    """The link that has the radio."""
    return next((each for each in status.adapters if each.type == "link" and _SIGNAL in each.counters), None)


def signal_of(link: AdapterStatus) -> str:
    return f"{-link.counters[_SIGNAL]} dBm"


def wifi_state(printed: str) -> str:
    """The last that a board has printed, or ""."""
    return "".join(_LINE.findall(printed)[-1:])


def wifi_advice(state: str) -> str:
    return f"{state}. {REMEDIES.get(state.encode(), '')}".strip()
