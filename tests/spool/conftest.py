from tests.collector.conftest import db, rig_of  # noqa: F401
