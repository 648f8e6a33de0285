import pytest

from rigs.wifi import WifiSite


@pytest.fixture
def site(tmp_path):
    with WifiSite(tmp_path / "site.sqlite") as site:
        yield site
