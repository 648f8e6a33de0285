"""A pytest plugin with the runtimes. Tests that use them skip until they are built."""

import pytest

from emulators.runtimes import EXECUTABLES, Mpy32, NotBuiltError, Pico


def _built_or_skip(runtime, *arguments):
    try:
        return runtime(*arguments)
    except NotBuiltError as error:
        pytest.skip(str(error))


@pytest.fixture(params=EXECUTABLES)
def mpy32(request) -> Mpy32:
    """Repeats the test on each architecture that a board has. Compile for `mpy32.architecture`."""
    return _built_or_skip(Mpy32, request.param)


@pytest.fixture(scope="session")
def any_mpy32() -> Mpy32:
    """For a test in which the architecture plays no part."""
    return _built_or_skip(Mpy32)


@pytest.fixture(scope="session")
def pico() -> Pico:
    return _built_or_skip(Pico)
