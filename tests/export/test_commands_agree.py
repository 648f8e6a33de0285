"""What the commands that read a store have in common."""

import subprocess
import sys
import time

import pytest

from rigs.sites import START, Site
from swinggate_host.data import read


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site") / "site.sqlite") as site:
        site.deploy("points.a = {}\npoints.b = {}", lambda seconds: f"{int(seconds)},1", more="")
        site.run(60)
    return site.path


@pytest.mark.parametrize(
    "words", [["export", "-o", "out.csv"], ["report", "-o", "out.html"], ["status", "--json"]], ids=lambda each: each[0]
)
def test_a_store_may_come_first_or_with_its_flag(cli, store, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    first, flagged = cli(words[0], store, *words[1:]), cli(*words, "--db", store)
    assert first == flagged and first[0] == 0


def test_an_asset_selects_its_signals(store):
    assert set(read(store, "t")["signal"]) == {"t.a", "t.b"}


def test_last_counts_back_from_the_present_or_the_end(store, monkeypatch):
    assert read(store, "t.a", last="10s", end="2026-03-01T08:00:30")["value"].to_list() == list(range(20, 30))
    monkeypatch.setattr(time, "time_ns", lambda: (START + 65) * 10**9)
    assert read(store, "t.a", last="10s")["value"].to_list() == list(range(55, 60))


def test_last_of_a_replay_counts_back_from_its_end(cli, tmp_path):
    (tmp_path / "day.csv").write_text("time,v\n" + "".join(f"2020-01-01T00:00:{at:02},{at % 2}\n" for at in range(60)))
    assert cli("simulate", tmp_path / "day.csv", "--deviation", "0.1", "-o", tmp_path / "day.sqlite")[0] == 0
    assert len(read(tmp_path / "day.sqlite", last="10s")) == 11


def test_a_dash_prints_the_rows_and_nothing_else(cli, store, tmp_path):
    command = [sys.executable, "-m", "swinggate_host", "export", store, "-o", "-"]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir()) and b"rows written" in done.stderr
    cli("export", store, "-o", tmp_path / "out.csv")
    assert done.stdout == (tmp_path / "out.csv").read_bytes()
