from tests.hive.rig import hive  # noqa: F401
