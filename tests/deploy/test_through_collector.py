"""The `deploy` command and a running collector, with the emulated Pico and with served boards."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from rigs.collecting import collecting, wait_until
from swinggate_common.errors import UserError
from swinggate_host.collector.relay import LOOPBACK, Question, ask
from swinggate_host.store import open_store
from tests.deploy.boards import ADC, digest_of, edited, query, with_more

STORE = Path("site.sqlite")
PATIENTLY = "--db", STORE, "--timeout", "5m"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@contextmanager
def serving(*paths):
    with subprocess.Popen([sys.executable, "-m", "swinggate_host", "serve", *paths], stdout=subprocess.PIPE) as process:
        try:
            yield [process.stdout.readline().split()[-1].decode() for _ in paths]
        finally:
            process.kill()


def plans():
    with open_store(STORE) as store:
        return {each.name: each.plan for each in store.gateways()}


def named(name, deviation=8, board="pico"):
    text = ADC.read_text().replace("pico_adc", name).replace('"10ms"', '"1s"').replace('"pico"', f'"{board}"')
    Path(f"{name}.toml").write_text(text.replace("deviation = 8", f"deviation = {deviation}"))
    return Path(f"{name}.toml")


def test_a_changed_deviation_reaches_the_pico_with_a_gap_of_under_ten_seconds(running, cli, tmp_path):
    new = edited(tmp_path / "new.toml")
    with collecting(STORE, running.port):
        status, printed, error = cli("deploy", new, *PATIENTLY)
        assert status == 0 and "1 of" in printed, error
        assert plans() == {"pico_adc": digest_of(new)}
        assert "already runs" in cli("deploy", new, "--port", running.port, *PATIENTLY[2:])[1]
    assert not query(STORE, "SELECT * FROM losses WHERE points > 0")
    spans = query(STORE, "SELECT min(time_us), max(time_us) FROM points WHERE value IS NOT NULL GROUP BY boot")
    assert len(spans) == 2 and 0 < spans[1][0] - spans[0][1] < 10**7


def test_a_site_is_updated_in_turn_until_one_fails(cli):
    paths = [named(name) for name in ("east", "north", "west")]
    with serving(*paths) as ports, collecting(STORE, *ports):
        before = plans()
        named("east", 9), named("north", 9, "pico_w"), named("west", 9)
        Path("secrets.toml").touch()
        status, printed, error = cli("deploy", *sorted(Path().glob("*.toml")), *PATIENTLY)
        assert status == 2 and printed.startswith("east: running on") and "left as they are: west" in error
        assert ", 1 of" in printed  # a served board starts with its release, as a real one does
        assert plans() == before | {"east": digest_of(paths[0])}
        for words, message in [
            ((paths[2], named("wets")), "never heard a gateway named 'wets'"),
            ((paths[2], "--port", ports[0]), f"west is on {ports[2]}"),
            ((with_more(Path("a.toml"), '[[output]]\ntype = "text"'), "--name", "west"), "no link with acks"),
        ]:
            status, printed, error = cli("deploy", *words, *PATIENTLY)
            assert status == 2 and not printed and message in error


@pytest.mark.skipif(os.name == "nt", reason="needs file modes")
def test_only_the_collectors_own_user_has_the_key():
    key = Path(f"{STORE}-relay")
    key.write_text("left by a collector that was killed")
    with collecting(STORE), socket.socket(type=socket.SOCK_DGRAM) as stranger:
        assert key.stat().st_mode & 0o777 == 0o600
        stranger.connect((LOOPBACK, int(key.read_text().split()[0])))
        question = b'{"gateway": "pump", "asker": 2}'
        for datagram in (b"", question, Fernet(Fernet.generate_key()).encrypt(question)):
            stranger.send(datagram)
        wait_until(lambda: ask(STORE, Question("pump", 1)))
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.recv(100)
        key.chmod(0o644)
        with pytest.raises(UserError, match="open to other users"):
            ask(STORE, Question("pump", 1))
    assert not key.exists() and ask(STORE, Question("pump", 1)) is None
