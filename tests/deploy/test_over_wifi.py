"""Deploys by radio, to a simulated board."""

import pytest

from rigs.wifi import PASSWORD, SSID, key_of
from swinggate.wifi.port import SECRETS
from swinggate_common.errors import Failure
from swinggate_host.secrets_file import secrets_module
from swinggate_sim.board.radio import Air
from tests.deploy.site import RANGE, RadioSite, compiling_once, files_of, plan_of

WIFI = {"board": "pico_w", "link": 'port = "wifi"\ncollector = "127.0.0.1:7700"'}


@pytest.fixture(autouse=True)
def compiled():
    with compiling_once():
        yield


def secrets_with(password):
    return {f"{SECRETS}.py": secrets_module(SSID, password, key_of("pump"))}


def test_a_wrong_password_rolls_back_and_what_was_sampled_meanwhile_arrives(tmp_path):
    with RadioSite(tmp_path / "site.sqlite", plan_of(**WIFI)) as site:
        with pytest.raises(Failure, match=r"runs the one before.*: wrong password\. Mend") as failure:
            site.deploy(plan_of(**WIFI), secret_files=secrets_with(b"a slip of the hand"), limit=15)
        assert site.gateway.release() == files_of(plan_of(**WIFI))
        site.run(5)
        assert site.deploy(plan_of(**WIFI), secret_files=secrets_with(PASSWORD), limit=15).sent == 1
        assert site.lost() == 0
        seen = b"".join(path.read_bytes() for path in tmp_path.glob("site*")) + f"{failure}{site.warnings}".encode()
    for secret in (b"a slip of the hand", PASSWORD, key_of("pump")):
        assert not [form for form in (secret, secret.hex().encode(), repr(secret).encode()) if form in seen]


def test_new_firmware_comes_through_bad_air_and_a_restart_of_the_collector(tmp_path):
    new, secrets = plan_of(more=RANGE, **WIFI), secrets_with(PASSWORD)
    with RadioSite(tmp_path / "site.sqlite", plan_of(**WIFI), Air(0.025, jitter=0.02, loss=0.3, repeats=0.1)) as site:
        steps = site.deploying(new, secrets, limit=90)
        next(deploy for deploy in steps if deploy.share > 0.5)
        site.start_collector()
        list(steps)
        assert site.gateway.release() == files_of(new) | secrets and site.lost(30) == 0
