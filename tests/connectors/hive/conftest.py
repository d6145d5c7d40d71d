from tests.connectors.hive.rig import hive  # noqa: F401
