import re
import subprocess

import pytest

from rigs.servers import InfluxDB, Mosquitto, program
from swinggate_host.forward import delivery
from swinggate_host.forward.target import PASSWORD, TOKEN, USERNAME


def need(name, package):
    if not program(name):
        pytest.skip(f"no {name}: install the package {package}")


@pytest.fixture(autouse=True)
def plain_surroundings(monkeypatch):
    monkeypatch.setattr(delivery, "LONGEST_WAIT", 0.25)
    for name in (USERNAME, PASSWORD, TOKEN):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def mosquitto(tmp_path):
    """Makes a broker from its settings."""
    need("mosquitto", "mosquitto")
    return lambda *settings: Mosquitto(tmp_path / "mosquitto", *settings)


@pytest.fixture(scope="session")
def new_influxdb(tmp_path_factory):
    need("influxd", "influxdb")
    return lambda *settings: InfluxDB(tmp_path_factory.mktemp("influxdb"), *settings)


@pytest.fixture(scope="session")
def influxdb(new_influxdb):
    with new_influxdb() as server:
        yield server


@pytest.fixture
def database(influxdb, request):
    name = re.sub(r"[^\w-]", "_", request.node.name)  # InfluxDB takes brackets in it for a glob
    influxdb.query(f'CREATE DATABASE "{name}"')
    return name


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    need("openssl", "openssl")
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 2 -subj /CN=test"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    return folder / "cert.pem", folder / "key.pem"
