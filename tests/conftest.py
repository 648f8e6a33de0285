import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from swinggate_host.cli import main

pytest_plugins = ["tests.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which is not part of the project."""
    folder = os.environ.get("SWINGGATE_RECORDINGS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("no recordings: set SWINGGATE_RECORDINGS to their folder")
    return Path(folder).resolve()


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return _forbid_skip(item.config, report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return _forbid_skip(collector.config, report)


def _forbid_skip(config, report):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"would be skipped: {report.longrepr}"
    return report


@pytest.fixture
def cli(capsys):
    """Runs `swinggate` in this process. Gives its exit status, standard output and standard error."""

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run
