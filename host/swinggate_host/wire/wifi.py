"""The names of a Wi-Fi link's counters."""

from swinggate.wifi import radio

COUNTERS = {
    radio.SIGNAL: "signal -dBm",
    radio.CONNECTIONS: "connections",
    radio.REJOINS: "rejoins",
    radio.RADIO_RESTARTS: "radio restarts",
    radio.REJECTED: "rejected datagrams",
}
