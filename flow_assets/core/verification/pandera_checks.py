"""Our checks as Pandera checks. Our backend knows them by class, and stock Pandera can run each on its own."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import pandera.pyspark as pa

from flow_assets.core.checks.base import Subject
from flow_assets.core.checks.rules import NOT_NULL, Rule
from flow_assets.core.verification.stock import stock_failures
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column, field_type_of, required_nulls
from flow_assets.storage.build_record import Severity
from loader.field_types import Column

OpenSubject = Callable[[sql.DataFrame], AbstractContextManager[Subject]]


class _OwnCheck(pa.Check):
    @classmethod
    def get_backend(cls, check_obj: Any) -> Any:
        # Pandera registers its backends for the exact class.
        return pa.Check.get_backend(check_obj)


class RuleCheck(_OwnCheck):
    """A check that is declared in YAML."""

    def __init__(self, rule: Rule, open_subject: OpenSubject) -> None:
        def passes(frame: sql.DataFrame) -> bool:
            with open_subject(frame) as subject:
                return rule.check.judge(replace(subject, path=rule.path)).passed

        warns = rule.severity is Severity.WARN
        super().__init__(passes, name=rule.name, error=rule.name, description=rule.description, raise_warning=warns)
        self.rule = rule


class TypeCheck(_OwnCheck):
    """Checks a type that Pandera has no dtype for, or would tell apart by nullability."""

    def __init__(self, wanted: Column) -> None:
        def passes(frame: sql.DataFrame) -> bool:
            found = field_type_of(frame.select(column(wanted.name)).schema[0].dataType)
            return found.ddl().lower() == wanted.type.ddl().lower()

        super().__init__(passes, name="dtype", error=f"dtype('{wanted.type.ddl()}')")


class RequiredMembersCheck(_OwnCheck):
    """Checks for NULL inside structs, arrays and maps, where Pandera's `nullable` does not reach."""

    def __init__(self, declared: Column) -> None:
        super().__init__(lambda frame: frame.where(self.failing()).isEmpty(), name=NOT_NULL, error="not_nullable")
        self.declared = declared

    def failing(self) -> sql.Column:
        return required_nulls(column(self.declared.name), self.declared.type)


class NestedSchemaCheck(_OwnCheck):
    """Holds a whole schema or model of the user's as one check."""

    def __init__(self, schema: pa.DataFrameSchema) -> None:
        super().__init__(lambda f: all(x.warns for x in stock_failures(schema, f)), name=schema.name or "own schema")
        self.schema = schema
