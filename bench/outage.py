"""The outage that a Pico covers by default, against a 16 KB queue alone, and the wear of an endless one on a Pico W."""

from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

from rigs.outages import Outage
from rigs.signals import peer_results, read_signal
from swinggate_sim.board.flash import PICO_W_SIZE
from swinggate_sim.jit import accelerate

YEAR = 365.25 * 86400
ERASES_BORNE = 100_000
WEAR_DAYS = 10


def real_signals(recordings: Path) -> list[tuple[list[float], str]]:
    peers = [peer for peer in peer_results(recordings) if peer["level"] == "2%"]
    return [
        ([float(Fraction(value)) for value in read_signal(recordings, peer["signal"])[1]], peer["deviation"])
        for peer in peers
    ]


def measure(recordings: Path) -> dict:
    accelerate()
    signals = real_signals(recordings)
    queued = Outage(signals, 'queue = "16KB"\nspool = false').run_until_loss()
    spooled = Outage(signals)
    seconds = spooled.run_until_loss()
    covered = Outage(signals)
    while covered.seconds < seconds - 120:
        covered.advance()
    covered.link.spool.save_all()
    endless = Outage(signals, flash_size=PICO_W_SIZE)
    while endless.seconds < WEAR_DAYS * 86400:
        endless.advance()
    flash = endless.board.flash
    sound = Outage(signals)
    before = sound.board.flash.operations
    with TemporaryDirectory() as folder:
        sound.run_with_a_host(86400, Path(folder, "site.sqlite"))
    return {
        "ratio": seconds / queued,
        "ours_hours": seconds / 3600,
        "peer_hours": queued / 3600,
        "spool_bytes": spooled.link.spool.files.size,
        "density": covered.replayed_bytes() / covered.spooled_bytes,
        "writes_in_a_sound_day": sound.board.flash.operations - before,
        "erases_a_day": flash.erases / WEAR_DAYS,
        "years_of_most_worn_block": ERASES_BORNE / max(flash.wear.values()) * WEAR_DAYS * 86400 / YEAR,
    }
