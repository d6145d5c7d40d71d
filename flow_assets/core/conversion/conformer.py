"""Fits rows to a schema, and says where that loses a value."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from flow_assets.common.errors import BuildError
from flow_assets.core.conversion.casts import is_wider, lost_in_cast
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.types import column, columns_of, spark_type
from loader.errors import located, some
from loader.field_types import Column, FieldType
from loader.models import Choice
from loader.similar_names import like_named


class ColumnPolicy(Choice):
    ADD_REMOVE_COLUMNS = "add_remove_columns"
    IGNORE = "ignore"
    ERROR = "error"
    ADD_COLUMNS_OR_IGNORE = "add_columns_or_ignore"
    ADD_COLUMNS_OR_ERROR = "add_columns_or_error"
    REMOVE_COLUMNS_OR_IGNORE = "remove_columns_or_ignore"
    REMOVE_COLUMNS_OR_ERROR = "remove_columns_or_error"


class TypePolicy(Choice):
    CAST_ALWAYS = "cast_always"
    IGNORE = "ignore"
    ERROR = "error"
    CAST_COMPATIBLE_OR_IGNORE = "cast_compatible_or_ignore"
    CAST_COMPATIBLE_OR_ERROR = "cast_compatible_or_error"


class TextPolicy(Choice):
    PAD_AND_TRUNCATE = "pad_and_truncate"
    PAD = "pad"
    TRUNCATE = "truncate"
    IGNORE = "ignore"


@dataclass(frozen=True)
class Policies:
    columns: ColumnPolicy = ColumnPolicy.ADD_REMOVE_COLUMNS
    types: TypePolicy = TypePolicy.CAST_ALWAYS
    text: TextPolicy = TextPolicy.PAD_AND_TRUNCATE

    @classmethod
    def for_output(cls, config: Mapping[str, str]) -> Policies:
        return cls()._configured(config, "flowman.default.relation.output.")

    @classmethod
    def for_input(cls, config: Mapping[str, str]) -> Policies:
        return AS_THEY_ARE._configured(config, "flowman.default.relation.input.")

    def _configured(self, config: Mapping[str, str], prefix: str) -> Policies:
        with located(None, f"setting '{prefix}*'"):
            return Policies(
                ColumnPolicy.parse(config.get(prefix + "columnMismatchPolicy", self.columns)),
                TypePolicy.parse(config.get(prefix + "typeMismatchPolicy", self.types)),
                TextPolicy.parse(config.get(prefix + "charVarcharPolicy", self.text)),
            )

    @property
    def leave_mismatches(self) -> bool:
        return self.columns.endswith("ignore") or self.types.endswith("ignore")


AS_THEY_ARE = Policies(ColumnPolicy.IGNORE, TypePolicy.IGNORE, TextPolicy.IGNORE)


@dataclass(frozen=True)
class Loss:
    """A way for a conversion to lose a value. `happens` and `value` are expressions on the source rows."""

    path: str
    type: FieldType
    happens: sql.Column
    value: sql.Column


@dataclass
class Conformer:
    policies: Policies = field(default_factory=Policies)
    enters_arrays: bool = False
    """Whether array elements are converted too. Flowman does not, and may write files that it cannot read."""
    may_round: bool = True
    """Whether a `float`, or a decimal with places, is taken as the wish to round to it."""
    on_loss: Callable[[Loss], sql.Column] | None = None
    """Gives the expression that replaces a lost value. By default, the result of Spark's cast stays."""
    losses: list[Loss] = field(default_factory=list)
    filled: dict[str, str | None] = field(default_factory=dict)
    """Each required path that the rows lack, with the similarly named column that is dropped, if any."""

    def conform(self, frame: sql.DataFrame, wanted: Sequence[Column]) -> sql.DataFrame:
        return frame.select(*self.columns(frame, wanted))

    def columns(self, frame: sql.DataFrame, wanted: Sequence[Column]) -> list[sql.Column]:
        return self._members(None, "", columns_of(frame.schema), wanted)

    def fitted(self, value: sql.Column, have: FieldType, want: FieldType, path: str = "") -> sql.Column:
        return self._value(value, path, have, want)

    def cast(self, value: sql.Column, have: FieldType, want: FieldType, path: str) -> sql.Column:
        """Cast as SQL does: struct members by position, and text at any length."""
        cast = value.cast(spark_type(want))
        lost = lost_in_cast(value, cast, have, want, self.may_round)
        return cast if lost is None else self.losing(Loss(path, want, lost, value), cast)

    def losing(self, loss: Loss, result: sql.Column) -> sql.Column:
        """Record a possible loss, and return `result` with `on_loss` applied to the rows where it happens."""
        self.losses.append(loss)
        return F.when(loss.happens, self.on_loss(loss)).otherwise(result) if self.on_loss else result

    def _members(
        self, parent: sql.Column | None, prefix: str, present: Sequence[Column], wanted: Sequence[Column]
    ) -> list[sql.Column]:
        def member(name: str) -> sql.Column:
            return column(name) if parent is None else parent.getField(name)

        policy, by_name = self.policies.columns, {c.name.lower(): c for c in present}
        adds, removes = "add" in policy, "remove" in policy
        missing = [c.name for c in wanted if c.name.lower() not in by_name]
        names_wanted = {want.name.lower() for want in wanted}
        extra = [c.name for c in present if c.name.lower() not in names_wanted]
        for names, allowed, problem in ((missing, adds, "lack"), (extra, removes, "have, beyond the schema,")):
            if names and not allowed and policy.endswith("error"):
                raise BuildError(f"the rows {problem} {some(names, 10)}, and columnMismatchPolicy is {policy}")
        for want in wanted:
            if adds and not want.optional and want.name.lower() not in by_name:
                similar = like_named(want.name, extra if removes else [])
                self.filled[prefix + want.name] = similar and prefix + similar
        fitted = [
            self._value(member(source.name), prefix + source.name, source.type, want.type).alias(want.name)
            if (source := by_name.get(want.name.lower()))
            else F.lit(None).cast(spark_type(want.type)).alias(want.name)
            for want in wanted
            if adds or want.name not in missing
        ]
        return fitted + [member(name).alias(name) for name in extra if not removes]

    def _value(self, value: sql.Column, path: str, have: FieldType, want: FieldType) -> sql.Column:
        if have.name == want.name == "struct":
            return F.when(value.isNotNull(), F.struct(*self._members(value, f"{path}.", have.members, want.members)))
        if have.name == want.name == "array":
            return self._elements(value, path, have, want) if self.enters_arrays and str(have) != str(want) else value
        if have.name == want.name == "map" and str(have) != str(want):
            entries = (FieldType.array(replace(side, name="struct")) for side in (have, want))
            return F.map_from_entries(self._elements(F.map_entries(value), path, *entries))
        if have.ddl() != want.ddl() and self._casts(path, have, want):
            value = self.cast(value, have, want, path)
        if want.is_text and want.sizes:
            value = self._fit_text(path, value, want)
        return value

    def _elements(self, array: sql.Column, path: str, have: FieldType, want: FieldType) -> sql.Column:
        def fit(element: sql.Column) -> tuple[sql.Column, list[Loss]]:
            inner = replace(self, on_loss=None, losses=[])
            return inner._value(element, path, have.members[0].type, want.members[0].type), inner.losses

        fitted = F.transform(array, lambda element: fit(element)[0])
        if not fit(F.lit(None))[1]:
            return fitted
        lost = F.exists(array, lambda element: any_of(loss.happens for loss in fit(element)[1]))
        return self.losing(Loss(path, want, lost, array), fitted)

    def _casts(self, name: str, have: FieldType, want: FieldType) -> bool:
        policy = self.policies.types
        if policy is TypePolicy.CAST_ALWAYS or ("compatible" in policy and is_wider(want, have)):
            return True
        if policy.endswith("error"):
            raise BuildError(f"the column '{name}' is {have}, not {want}, and typeMismatchPolicy is {policy}")
        return False

    def _fit_text(self, name: str, value: sql.Column, want: FieldType) -> sql.Column:
        size = want.sizes[0]
        if "truncate" in self.policies.text:
            value = self.losing(Loss(name, want, F.length(F.rtrim(value)) > size, value), F.substring(value, 1, size))
        if want.name == "char" and "pad" in self.policies.text:
            value = F.when(F.length(value) < size, F.rpad(value, size, " ")).otherwise(value)
        return value
