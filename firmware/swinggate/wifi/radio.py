"""Joins the network, and escalates while the collector is not heard. That it says it is joined proves nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.shim import const

if TYPE_CHECKING:
    from swinggate.core.adapter import Adapter
    from swinggate.core.gateway import Hardware

# The link's counters.
SIGNAL = const(0)  # in dB below a milliwatt
CONNECTIONS = const(1)
REJOINS = const(2)
RADIO_RESTARTS = const(3)
REJECTED = const(4)
COUNTERS = const(5)

WRONG_PASSWORD = b"wrong password"
NO_NETWORK = b"no network of that name is in range"
NOT_JOINED = b"the network does not let it join"
NO_RADIO = b"the radio does not start"

_HANDSHAKE_TIMEOUTS = (15, 204)  # how an ESP32 usually learns that the password is wrong
_REJOIN_ROUNDS = const(16)
_RESTART_ROUNDS = const(2048)
_EARLY_RESTARTS = (8, 32, 128, 512)  # few, since starting a radio is the one call here that waits


class Radio:
    def __init__(self, hardware: Hardware, link: Adapter, ssid: bytes, password: bytes) -> None:
        self.network = network = hardware.load("network")
        self.is_rp2 = bool(hardware.rp2)
        self.link = link
        self.ssid = ssid
        self.password = password
        self.wlan = network.WLAN(network.STA_IF)
        self.failure = b""  # of the present attempt to join, or the one before
        self.is_on = self.has_asked = False
        self._join()  # before the inputs start

    def is_joined(self) -> bool:
        """Or else it asks to join, if it has left. That comes a while after leaving, whose event would cancel it."""
        if not self.has_asked:
            self._join()
            return False
        network, status = self.network, self.wlan.status()
        if status == network.STAT_GOT_IP:
            self.failure = b""
            return True
        if status == network.STAT_WRONG_PASSWORD or status in _HANDSHAKE_TIMEOUTS:
            self.failure = WRONG_PASSWORD
        elif status == network.STAT_NO_AP_FOUND:
            self.failure = NO_NETWORK
        return False

    def escalate(self, rounds: int) -> None:
        """Call it after each round of silence, which is long enough for a join."""
        is_joined = self.is_joined()
        if not is_joined and not self.failure:
            self.failure = NOT_JOINED
        if rounds in _EARLY_RESTARTS or not rounds % _RESTART_ROUNDS:
            self.link.count(RADIO_RESTARTS)
            self.is_on = self.has_asked = False
            self.wlan.deinit() if self.is_rp2 else self.wlan.active(False)  # only `deinit` resets a Pico W's chip
        elif not is_joined or rounds == 1 or not rounds % _REJOIN_ROUNDS:
            self.link.count(REJOINS)
            self.has_asked = False
            self.wlan.disconnect()

    def measure(self) -> None:
        self.link.counters[SIGNAL] = max(0, -self.wlan.status("rssi"))

    def _join(self) -> None:
        wlan = self.wlan
        self.has_asked = True
        try:
            if not self.is_on:
                wlan.active(True)
                wlan.config(pm=wlan.PM_NONE)  # dozing delays acks, and disturbs an ESP32's pins 36 and 39
                if not self.is_rp2:
                    wlan.config(reconnects=1)  # or it retries for ever, and never says why it fails
                self.is_on = True
            wlan.connect(self.ssid, self.password)
        except (OSError, RuntimeError):
            self.failure = NO_RADIO
