"""Bytes both ways on a UART between a simulated Pico and a real collector, against MQTT with a delta filter."""

from pathlib import Path
from tempfile import TemporaryDirectory

from bench.outage import real_signals
from rigs.live import LiveLink
from swinggate_sim.jit import accelerate

SECONDS = 3600
SETTLING = 300  # seconds that are left out, with the hello in them
MB_A_DAY = 86400 / 1e6  # for each byte a second
METERED = 'latency = "5m"'
STEADY = [([21.5], "0.1")]
KEEP_ALIVE = 60  # seconds. A ping and its answer take 2 bytes each
PUBLISH = 4  # bytes, beside the topic and the payload
STAMP = len("1800000000123,")  # in ms


def our_bytes(signals: list[tuple[list[float], str]], link: str, seconds: int) -> float:
    """A second."""
    with TemporaryDirectory() as folder, LiveLink(signals, link, Path(folder, "site.sqlite")) as live:
        live.run(SETTLING)
        before = live.up + live.down
        live.run(seconds)
        return (live.up + live.down - before) / seconds


def mqtt_bytes(signals: list[tuple[list[float], str]], seconds: int, stamp: int = STAMP) -> float:
    """A second, at QoS 0 and without TCP/IP. A value goes once it has moved by more than the deviation.

    A topic is `test/plant/s7`. A payload is the time, and the value to a tenth of the deviation or finer, as text.
    """
    total = published_at = 0
    last = [values[SETTLING % len(values)] for values, _ in signals]
    for second in range(seconds):
        for at, (values, deviation) in enumerate(signals):
            if abs((value := values[(SETTLING + second) % len(values)]) - last[at]) > float(deviation):
                last[at], published_at = value, second
                places = next(each for each in range(9) if 10**each * float(deviation) >= 10)
                total += PUBLISH + len(f"test/plant/s{at}") + stamp + len(f"{round(value, places):g}")
        if second - published_at >= KEEP_ALIVE:
            total, published_at = total + 4, second
    return total / seconds


def measure(recordings: Path, seconds: int = SECONDS) -> dict:
    accelerate()
    signals = real_signals(recordings)
    ours, metered = our_bytes(signals, "", seconds), our_bytes(signals, METERED, seconds)
    peer = mqtt_bytes(signals, seconds)
    return {
        "ratio": peer / ours,
        "ratio_5m": peer / metered,
        "ours_mb": ours * MB_A_DAY,
        "ours_5m_mb": metered * MB_A_DAY,
        "peer_mb": peer * MB_A_DAY,
        "peer_without_times_mb": mqtt_bytes(signals, seconds, 0) * MB_A_DAY,
        "steady_mb": our_bytes(STEADY, "", seconds) * MB_A_DAY,
        "steady_5m_mb": our_bytes(STEADY, METERED, seconds) * MB_A_DAY,
        "steady_peer_mb": mqtt_bytes(STEADY, seconds) * MB_A_DAY,
    }
