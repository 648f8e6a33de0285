"""Wi-Fi as a user meets it. Real sockets here are on loopback."""

import json
import re
import socket
import time

import pytest

from rigs.hosts import EXAMPLES
from rigs.wifi import LINK, radio_for
from swinggate_host.deploy import reaching
from swinggate_host.deploy.watching import Heard
from swinggate_host.secrets_file import load_secrets
from tests.collector.rig import query
from tests.wifi.gateways import INPUT, add_counter, counting_plan, line_with, running

PASSWORD = "hunter2hunter2"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_from_init_to_a_store_with_no_secret_in_sight(cli, tmp_path):
    """The collector starts before there is a key, and notices the one that `serve` adds."""
    db, secrets, shown = tmp_path / "site.sqlite", tmp_path / "secrets.toml", []
    with running("collect", "--listen", "127.0.0.1:0", "--db", db) as collector:
        address = line_with("listening on UDP", collector).split()[-1]
        shown += cli("init", "pump.toml", "--wifi", "--collector", address)[1:]
        secrets.write_text(f'[wifi]\nssid = "works"\npassword = "{PASSWORD}"\n')
        with running("serve", "pump.toml") as served:
            announced = line_with("pump:", served)
            shown += announced, line_with("collecting pump on wifi://", collector)
            assert announced.endswith(f"sending to UDP {address}")
            deadline = time.monotonic() + 60
            while not query(db, "SELECT 1 FROM live WHERE value IS NOT NULL"):
                assert time.monotonic() < deadline
                time.sleep(0.1)
            assert cli("control", "flush", "--db", db, "--timeout", "60s")[0] == 0
            for words in (["status", "--db", db], ["status", "--db", db, "--json"], ["check", "pump.toml", "--json"]):
                status, *printed = cli(*words)
                assert status == 0
                shown += printed
            assert re.search(r"\npump +ok .* -60 dBm +127\.0\.0\.1:\d+\n", "".join(shown))
            assert cli("report", db, "-o", "report.html")[0] == 0
        collector.terminate()
        shown.append(collector.stdout.read())
    key = load_secrets(secrets).keys["pump"]
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path != secrets]
    for content in ["".join(shown).encode(), *files]:
        assert not any(secret in content for secret in (key, key.hex().encode(), PASSWORD.encode()))


def test_serve_keeps_made_up_data_on_this_computer(tmp_path):
    from swinggate_host.commands.serve import _wifi_of
    from swinggate_host.gateway_file import load_gateway
    from swinggate_host.plan.planner import make_plan

    (tmp_path / "pump.toml").write_text(
        f'name = "p"\nboard = "pico_w"\n{INPUT}{LINK}'.replace("127.0.0.1", "192.0.2.1")
    )
    gateway = load_gateway(tmp_path / "pump.toml")
    assert _wifi_of(gateway, make_plan(gateway), None)[1] == ("127.0.0.1", 7700)
    assert _wifi_of(gateway, make_plan(gateway), "127.0.0.2:9")[1] == ("127.0.0.2", 9)


@pytest.mark.parametrize(
    ("board", "keys", "message"),
    [
        ("pico", 'port = "wifi"\ncollector = "pi:1"', "has no radio. Set `board` to one of esp32"),
        ("pico_w", 'port = "wifi"', "collector: missing"),
        ("pico_w", 'collector = "pi:1"', "this is for Wi-Fi"),
        ("pico_w", 'port = "wifi"\ncollector = "pi:1"\nacks = false', "it needs acks"),
        ("pico_w", 'port = "wifi"\ncollector = "pi:1"\nbaud = 9600', "this is for a UART"),
        ("pico_w", f'port = "wifi"\ncollector = "pi:1"\n{LINK}', "the radio is already used"),
        *(("pico_w", f'port = "wifi"\ncollector = "{each}"', "and its port") for each in ("pi", "pi:0", "pi:70000")),
        *(
            ("pico_w", f'port = "wifi"\ncollector = "{each}:1"', "neither the IPv4 address nor the name")
            for each in ("10.1.300.1", "0.0.0.0", "[::1]", "udp://pi", "a b", "a..b")
        ),
    ],
)
def test_check_refuses(cli, tmp_path, board, keys, message):
    (tmp_path / "g.toml").write_text(f'name = "g"\nboard = "{board}"\n{INPUT}[[output]]\ntype = "link"\n{keys}')
    status, _, complaint = cli("check", "g.toml")
    assert status == 2 and message in complaint


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("collect --db s", "`--listen PORT` for Wi-Fi"),
        ("collect --db s --listen 127.0.0.1:70000", "give a port"),
        ("collect --db s --port socket://127.0.0.1:1 --secrets x", "is for Wi-Fi gateways"),
        ("collect --db s --listen 127.0.0.1:0 --secrets .", "not a file"),
        ("collect --db s --listen 127.0.0.1:{taken}", "cannot listen on 127.0.0.1"),
        ("init --wifi --board pico", "has no radio"),
        ("init --wifi --collector pi", "and its port"),
        ("init --collector pi:1", "Add `--wifi`"),
        ("init secrets.toml --wifi", "the name of the secrets file"),
    ],
)
def test_a_wrong_flag_is_refused_and_leaves_nothing(cli, tmp_path, words, message):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        status, _, complaint = cli(*words.format(taken=taken.getsockname()[1]).split())
    assert status == 2 and message in complaint
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("board", "pin"), [("esp32", 34), ("pico_w", 26)])
def test_the_pump_house_fits_with_the_radio(cli, tmp_path, board, pin):
    text = (EXAMPLES / "pump_house.toml").read_text().replace("pin = 26", f"pin = {pin}")
    (tmp_path / "g.toml").write_text(text.replace('\nboard = "pico_w"', f'\nboard = "{board}"'))
    status, printed, complaint = cli("check", "g.toml", "--json")
    assert status == 0, complaint
    assert bool(json.loads(printed)["heap"]["radio"]) == (board == "esp32")


def test_status_gives_a_line_for_each_gateway_and_detail_on_request(cli, site):
    for name in ("pump", "tank"):
        add_counter(site, counting_plan(name))[0].radio.signal = -71
    site.run(14, 0.05)
    lines = cli("status", "--db", site.path)[1].splitlines()
    assert [line.split()[0] for line in lines[1:]] == ["gateway", "pump", "tank", "For"] and "-71 dBm" in lines[2]
    for flags, count in ((["--detail"], 2), (["--gateway", "tank"], 1)):
        assert cli("status", "--db", site.path, *flags)[1].count("Wi-Fi at -71 dBm, with 0 rejoins\n") == count


@pytest.mark.parametrize(
    ("fault", "words", "seconds"),
    [
        ("", "it has reached its collector", 5),
        ("password", "has not reached its collector: wrong password. Mend `password`", 5),
        ("collector", "has not reached its collector: the collector does not answer. Check", 31),
    ],
)
def test_a_deploy_by_usb_shows_whether_the_collector_was_reached(site, monkeypatch, capsys, fault, words, seconds):
    plan, radio = counting_plan(), radio_for("pump")
    radio.password += b"!" * (fault == "password")
    board, _ = add_counter(site, plan, radio=radio)
    if fault == "collector":
        site.stop_collector()

    def watch(port, ask):
        heard = Heard()
        while True:
            site.step(0.05)
            heard.take(board.receive())
            heard.seconds = site.seconds
            yield heard
            board.send(heard.to_send)
            heard.to_send = b""

    monkeypatch.setattr(reaching, "watch", watch)
    reaching.show_whether_reached("usb", plan, 90)
    assert words in "".join(capsys.readouterr()) and site.seconds < seconds
