import pytest

from rigs.replays import gateway_of
from swinggate_host.cli import main


@pytest.fixture
def with_plugin(tmp_path):
    """A gateway from TOML, beside a file `own.py`."""

    def make(source, toml):
        (tmp_path / "own.py").write_text(f"from swinggate.plugin import Plugin\n{source}", encoding="utf-8")
        return gateway_of(toml, tmp_path / "gateway.toml")

    return make


@pytest.fixture
def command(capsys):
    """Runs `swinggate`, and gives its status, output and errors."""

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run
