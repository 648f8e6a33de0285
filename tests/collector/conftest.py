import pytest

from tests.collector.rig import Rig


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "site.sqlite"


@pytest.fixture
def rig_of(db):
    rigs = []

    def make(*boards):
        rigs.append(Rig(db, *boards))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.collector.close()
