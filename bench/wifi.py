"""A site of Wi-Fi gateways on one collector, and a full spool draining over a slow network."""

import selectors
import signal
import subprocess
import sys
import time
from os import wait4
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from rigs.hosts import plan_of
from rigs.wifi import LINK, WifiSite, key_of, radio_for
from swinggate_host.serving import Antenna, simulated_board
from swinggate_host.store import open_store
from swinggate_sim.board.radio import Air
from swinggate_sim.jit import accelerate

GATEWAYS, RATE, SECONDS = 200, 16, 60
ROUND_TRIP = 0.05
SEALING, SEALING_A_BYTE = 320e-6, 4.8e-6  # seconds, on the emulated Pico
GATEWAY = 'name = "{}"\nboard = "{}"\n[[input]]\ntype = "adc"\nperiod = "{}"\n{}\n' + LINK


def site(folder: Path) -> dict:
    """A real `collect` on loopback. Each gateway sends every sample, as soon as a link's defaults allow."""
    names = [f"g{number}" for number in range(GATEWAYS)]
    secrets, db = folder / "secrets.toml", folder / "site.sqlite"
    secrets.touch(0o600)
    secrets.write_text("[keys]\n" + "".join(f'{name} = "{key_of(name).hex()}"\n' for name in names))
    plans = [
        plan_of(GATEWAY.format(name, "esp32", f"{1000 / RATE}ms", "points.level = { pin = 34 }")) for name in names
    ]
    boards = [simulated_board(plan, radio=radio_for(plan.header.name)) for plan in plans]
    accelerate()  # or the boards would need more than the other core
    with WifiSite(folder / "warm.sqlite") as warm:
        warm.add(plans[0])
        warm.run(10)
    words = ["collect", "--listen", "127.0.0.1:0", "--secrets", secrets, "--db", db]
    with (
        subprocess.Popen(
            [sys.executable, "-m", "swinggate_host", *words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as collector,
        selectors.DefaultSelector() as selector,
    ):
        address = "127.0.0.1", int(collector.stderr.readline().rpartition(b":")[2])
        antennas = [Antenna(board.radio, selector, address) for board in boards]
        began = time.monotonic()
        for turn in range(SECONDS * RATE):
            for number, (board, antenna) in enumerate(zip(boards, antennas, strict=True)):
                while (early := began + (turn + number / GATEWAYS) / RATE - time.monotonic()) > 0.002:
                    _listen(selector, early)
                board.step(1 / RATE)
                antenna.pass_on()
            _listen(selector, 0)
        lasted = time.monotonic() - began
        collector.send_signal(signal.SIGINT)
        usage = wait4(collector.pid, 0)[2]
        for antenna in antennas:
            antenna.close()
    with open_store(db) as store:
        ((gateways, fewest, points),) = store.query(
            "SELECT count(*), min(n), sum(n) FROM (SELECT count(value) n FROM points GROUP BY gateway)"
        )
        ((gaps,),) = store.query("SELECT count(*) FROM losses")
    return {
        "gateways": gateways,
        "site_seconds": lasted,
        "points_a_second": points / lasted,
        "most_seconds_behind": SECONDS - fewest / RATE,
        "gaps": gaps,
        # By the gateways' time, so that a machine too busy to simulate them in real time cannot flatter it.
        "collector_share_of_a_core": (usage.ru_utime + usage.ru_stime) / SECONDS,
    }


def _listen(selector, seconds):
    for key, _ in selector.select(seconds):
        key.data()


def drain(folder: Path) -> dict:
    """On a virtual clock, with sealing as slow as on the emulated Pico. The gateway goes on sampling."""
    points = "\n".join(f"points.p{pin} = {{ pin = {pin} }}" for pin in (26, 27, 28))
    random, figures = Random(1), {}
    for loss in (0, 0.01, 0.3):
        with WifiSite(folder / f"{loss}.sqlite") as site:
            radio = radio_for("pump", air=Air(ROUND_TRIP / 2, loss=loss))
            board = site.add(
                plan_of(GATEWAY.format("pump", "pico_w", "20ms", points)), radio, adc=lambda *_: random.randrange(4096)
            )
            site.stop_collector()
            link = board.gateway.router.outputs[0]
            site.run_until(lambda link=link: link.spool.backlog > 0.9 * link.spool.files.size, 3600)
            _slow_sealing(board, link.port.connection)
            site.start_collector()
            site.run_until(lambda site=site: site.collector.sessions, 300)
            spooled, began = link.spool.backlog, site.seconds
            while link.spool.backlog and site.seconds < began + 120:
                site.step(0.002)
            figures["spool_kb"] = spooled / 1024
            figures[f"drained_kb_a_second_at_{loss:.0%}_loss"] = (
                (spooled - link.spool.backlog) / 1024 / (site.seconds - began)
            )
    return figures


def _slow_sealing(board, connection):
    seal = connection.seal

    def slowly(buffer, at, length):
        board.stall(SEALING + SEALING_A_BYTE * length)
        return seal(buffer, at, length)

    connection.seal = slowly


def measure() -> dict:
    with TemporaryDirectory() as folder:
        return site(Path(folder)) | drain(Path(folder))
