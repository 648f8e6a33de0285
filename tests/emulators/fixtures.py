"""A pytest plugin with the two runtimes. Tests that use them skip until they are built."""

import pytest

from tests.emulators.runtimes import Mpy32, NotBuiltError, Pico


def _built_or_skip(runtime):
    try:
        return runtime()
    except NotBuiltError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def mpy32() -> Mpy32:
    return _built_or_skip(Mpy32)


@pytest.fixture(scope="session")
def pico() -> Pico:
    return _built_or_skip(Pico)
