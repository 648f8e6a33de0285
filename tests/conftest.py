import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.emulators.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which is not part of the project."""
    folder = os.environ.get("SWINGGATE_RECORDINGS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("no recordings: set SWINGGATE_RECORDINGS to their folder")
    return Path(folder).resolve()
