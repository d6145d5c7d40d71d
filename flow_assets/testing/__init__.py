"""The tests that a project declares in YAML."""

from flow_assets.testing.definition import scope_of_test

__all__ = ["scope_of_test"]
