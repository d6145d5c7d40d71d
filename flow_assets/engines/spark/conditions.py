"""Joins any number of conditions. A chain of 50 is too deep for Spark Connect, and one of 1,000 for the JVM."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import and_, or_

from flow_assets.engines.spark import sql


def any_of(conditions: Iterable[sql.Column]) -> sql.Column:
    return _balanced(or_, list(conditions))


def all_of(conditions: Iterable[sql.Column]) -> sql.Column:
    return _balanced(and_, list(conditions))


def _balanced(join: Callable[[sql.Column, sql.Column], sql.Column], conditions: list[sql.Column]) -> sql.Column:
    if not (half := len(conditions) // 2):
        return conditions[0]
    return join(_balanced(join, conditions[:half]), _balanced(join, conditions[half:]))
