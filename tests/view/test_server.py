"""Who is let in, and what a bad request gets."""

import socket

import pytest

from rigs.stores import store_of, tank_capture
from swinggate_host.store.summary import Summary
from swinggate_host.view import answers
from swinggate_host.view.access import PASSWORD, Access
from swinggate_host.view.server import make_app

SECRET = "a long enough pässword"
RANGE = "gateway=north&start=0&end=9000000"
PATHS = ["/", "/state", f"/section?{RANGE}", f"/download?{RANGE}"]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.delenv(PASSWORD, raising=False)
    return store_of(tmp_path, tank_capture([0, 1000, 2000], [1, 2, 3]))


def client_of(store, host="127.0.0.1", names=()):
    """No socket is opened."""
    return make_app(store, Summary(store.with_name("summary")), Access.of(host, list(names))).test_client()


def statuses(client, **options):
    return {client.head(path, buffered=True, **options).status_code for path in PATHS}


def test_on_loopback_only_its_own_names_are_served(store):
    client, before = client_of(store), store.read_bytes()
    for host in ("localhost:7701", "127.0.0.1:9000", "[::1]:7701", "LOCALHOST"):
        assert statuses(client, headers={"Host": host}) == {200}
    for host in ("site.example", "localhost.site.example:7701", "127.0.0.1.site.example", "192.0.2.1", "[", ""):
        assert statuses(client, headers={"Host": host}) == {421}
    assert client.get("/state", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert {client.post(path).status_code for path in PATHS} == {405}
    assert store.read_bytes() == before


def test_anywhere_else_it_needs_a_password(store, cli, monkeypatch):
    monkeypatch.setattr(socket, "create_server", None)  # the refusal comes first
    for flags in (["--listen", "0.0.0.0:7701"], ["--host-name", "pumps.example"]):
        status, _, error = cli("view", store, *flags)
        assert status == 2 and PASSWORD in error
    monkeypatch.setenv(PASSWORD, "short")
    assert cli("view", store, "--listen", "0.0.0.0:7701")[0] == 2
    monkeypatch.setenv(PASSWORD, SECRET)
    client = client_of(store, "0.0.0.0", ["pumps.example"])
    assert statuses(client) == statuses(client, auth=("any", SECRET[:-1])) == {401}
    for host, status in {"192.0.2.1:7701": 200, "pumps.example": 200, "site.example": 421}.items():
        assert statuses(client, auth=("any", SECRET), headers={"Host": host}) == {status}


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/section?gateway=nort&start=0&end=1", "Did you mean 'north'"),
        ("/section?gateway=north&start=5&end=1", "`start` and then `end`"),
        (f"/section?gateway=north&start=0&end={10**30}", "`start` and then `end`"),
        (f"/totals?{RANGE}&signal=tank.level&method=mean&zone=UTC", "method 'mean'"),
        (f"/totals?{RANGE}&signal=tank.level&method=delta&zone=../x", "../x"),
        (f"/download?{RANGE}&signal=<b>", "no signal '<b>'"),
        (f"/download?{RANGE}", "over 2 points in view"),
    ],
)
def test_a_bad_request_is_told_why_in_plain_text(store, monkeypatch, path, words):
    monkeypatch.setattr(answers, "MOST_DOWNLOADED", 2)
    answer = client_of(store).get(path)
    assert (answer.status_code, answer.mimetype) == (400, "text/plain") and words in answer.text


def test_a_missing_store_and_a_taken_port_are_named(store, cli):
    assert "there is no store" in cli("view", store.with_name("other"))[2]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in cli("view", store, "--listen", taken.getsockname()[1])[2]
