from collections import deque

import pytest

from swinggate_host.collector.client import wait_for_hello
from swinggate_host.deploy import finding
from tests.deploy.cuts import record
from tests.deploy.site import Site, compiling_once


@pytest.fixture(autouse=True)
def attached(tmp_path, monkeypatch):
    """The USB ports that commands see, so that no test can reach a real board. They run in an empty folder."""
    ports = []
    monkeypatch.setattr(finding, "comports", lambda: list(ports))
    monkeypatch.chdir(tmp_path)
    return ports


@pytest.fixture(scope="session")
def first_deploy(pico, tmp_path_factory):
    """Of the ADC example, to a blank board."""
    return record(pico, "blank board", tmp_path_factory.mktemp("deployed"))


@pytest.fixture(scope="session")
def deployed_image(first_deploy):
    """The flash of a board that runs the ADC example."""
    return deque(first_deploy.images(), maxlen=1).pop()


@pytest.fixture
def deployed(deployed_image, tmp_path):
    (tmp_path / "flash").write_bytes(deployed_image)
    return tmp_path / "flash"


@pytest.fixture
def running(pico, deployed, tmp_path):
    with pico.serve(tmp_path / "pico", flash=deployed) as board:
        wait_for_hello(board.port, 30)
        yield board


@pytest.fixture
def site_of(tmp_path):
    sites = []

    def make(*gateways):
        sites.append(Site(tmp_path / f"site{len(sites)}.sqlite", *gateways))
        return sites[-1]

    with compiling_once():
        yield make
    for site in sites:
        site.kill_collector()
