import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigs.wifi import LINK
from swinggate_common.errors import UserError
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan
from swinggate_host.secrets_file import board_secrets, load_secrets, with_key
from tests.wifi.gateways import INPUT

KEY, PASSWORD = "5ec4e7" * 6, "hunter2hunter2"
WIFI = f'[wifi]\nssid = "works"\npassword = "{PASSWORD}"\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "secrets.toml"


def private(path, text, encoding="utf-8"):
    path.touch(0o600)
    path.write_bytes(text.encode(encoding))


def test_a_new_file_is_private_and_ignored_by_git(path):
    path.with_name(".gitignore").write_text("*.sqlite")
    key = with_key(path, "pump").keys["pump"]
    assert len(key) == 32 and with_key(path, "pump").keys == {"pump": key}
    assert os.name != "posix" or stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.with_name(".gitignore").read_text() == "*.sqlite\nsecrets.toml\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [WIFI.strip(), f'[keys]  # mine\nold = "{KEY}"\n\n{WIFI}', f"{WIFI}[ keys ]".replace("\n", "\r\n")]
)
def test_a_key_is_added_and_the_rest_is_kept(path, text, encoding):
    private(path, f"# café\n{text}", encoding)
    name = 'Pumpe "Süd" \\1.a'
    secrets = with_key(path, name)
    assert (secrets.ssid, secrets.password) == (b"works", PASSWORD.encode())
    assert secrets.keys.keys() == {name, *(["old"] if "old" in text else [])}
    assert set(f"# café\n{text}".splitlines()) < set(path.read_text(encoding="utf-8").splitlines())


def test_commands_that_add_keys_at_once_lose_none(path):
    names = [f"g{number}" for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        given = dict(zip(names, pool.map(lambda name: with_key(path, name).keys[name], names), strict=True))
    assert load_secrets(path).keys == given


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[wifi]\npassword = {PASSWORD}", r"not valid TOML \(at line 2"),
        (f'[wifi]\npassword = "{PASSWORD}\\q"', "single quotes"),
        (f'[wifi]\n{PASSWORD} = "x"', "only `ssid` and `password`"),
        (f'password = "{PASSWORD}"', "only `ssid` and `password`"),
        ('[wifi]\npassword = "hunter2"', "8 to 63 characters"),
        ("[wifi]\npassword = 123456789", "put it in quotes"),
        (f'[wifi]\nssid = "{"x" * 33}"', "32 bytes at most"),
        (f'[keys]\npump = "{KEY[:30]}"', "from 32 to 128"),
        (f'[keys]\npump = "{KEY}z"', "hex digits"),
        (f'[keys]\npump = "{KEY}"\ntank = "{KEY.upper()}"', "have one key"),
        (f'keys = {{ tank = "{KEY}" }}', "under a line of their own"),
        ("#" * (1 << 21), "1 MB or less"),
    ],
    ids=lambda each: each[:25],
)
def test_a_mistake_is_named_without_showing_a_secret(path, text, message):
    private(path, text)
    with pytest.raises(UserError, match=message) as caught:
        with_key(path, "pump")
    assert "hunter2" not in str(caught.value) and KEY[:12] not in str(caught.value).lower()
    assert path.read_text() == text


def test_a_board_gets_only_its_own_key_and_the_plan_gets_no_secret(path, capsys):
    gateway = path.with_name("pump.toml")
    gateway.write_text(f'name = "pump"\nboard = "pico_w"\n{INPUT}{LINK}')
    bare = make_plan(load_gateway(gateway))
    with pytest.raises(UserError, match=r"wifi\.ssid: it is empty"):
        board_secrets(bare)
    private(path, f'{WIFI}[keys]\npump = "{KEY}"\ntank = "{"ab" * 16}"')
    plan = make_plan(load_gateway(gateway))
    assert (plan.source, plan.digest) == (bare.source, bare.digest)
    names = {}
    exec(board_secrets(plan)["swinggate_secrets.py"], {}, names)
    assert names == {"SSID": b"works", "PASSWORD": PASSWORD.encode(), "KEY": bytes.fromhex(KEY)}
    assert not capsys.readouterr().err
    path.chmod(0o644)
    board_secrets(plan)
    assert os.name != "posix" or "chmod 600" in capsys.readouterr().err
