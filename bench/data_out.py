"""Rows a second out of a store: export, resampling, the Python API and forwarding. Start-up is not included."""

import io
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rigs.servers import InfluxDB, Mosquitto, WebServer, program
from rigs.stores import store_of, tank_capture
from swinggate_host.cli import main
from swinggate_host.data import read

READINGS = 100_000  # of two points each
MQTT_READINGS = 5_000


def make_store(folder, readings):
    folder.mkdir()
    levels = np.random.default_rng(0).normal(size=readings).cumsum().round(2).tolist()
    states = [("idle", "filling", "full")[at // 1000 % 3] for at in range(readings)]
    return store_of(folder, tank_capture(range(0, 100 * readings, 100), levels, states))


def rate(rows, action):
    began = time.perf_counter()
    action()
    return round(rows / (time.perf_counter() - began))


def command(*words):
    with redirect_stdout(io.StringIO()):
        assert main(list(map(str, words))) == 0


def measure() -> dict:
    """Each figure counts the store's rows. A server that is not installed has None."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        store, small = make_store(folder / "large", READINGS), make_store(folder / "small", MQTT_READINGS)
        rows = len(read(store))

        def export(suffix, *flags):
            return rate(rows, lambda: command("export", store, "-o", folder / f"out.{suffix}", *flags))

        def forward(url, store=store, rows=rows):
            return rate(rows, lambda: command("forward", store, url, "--once"))

        results = {f"export_{suffix}": export(suffix) for suffix in ("csv", "jsonl", "parquet", "sqlite")}
        results |= {
            "resample_interpolate": export("parquet", "--every", "1s"),
            "resample_mean": export("parquet", "--every", "1s", "--method", "mean"),
            "total_delta": export("parquet", "--every", "1d", "--timezone", "Europe/Berlin", "--method", "delta"),
            "training_windows": export("parquet", "--window", "1s", "--label", "state", "--balance", "--split", "0.8"),
            "wide_labelled": export("parquet", "--wide", "--label", "state"),
            "python_read": rate(rows, lambda: read(store)),
            "forward_influxdb": None,
            "forward_mqtt": None,
        }
        with WebServer(lambda *_: (200, '{"result": "success"}')) as server:
            results["forward_fledge_stand_in"] = forward(f"{server.url}/sensor-reading")
        if program("influxd"):
            with InfluxDB(folder / "influxdb") as server:
                server.query("CREATE DATABASE bench")
                results["forward_influxdb"] = forward(server.url("bench"))
        if program("mosquitto"):
            with Mosquitto(folder / "mosquitto") as broker:
                results["forward_mqtt"] = forward(broker.url, small, 2 * MQTT_READINGS)
    return results
