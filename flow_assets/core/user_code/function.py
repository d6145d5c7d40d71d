"""The user's function with its arguments, as the driver calls it or sends it to executors."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from flow_assets.common.errors import BuildError
from flow_assets.core.user_code import calling, importing, values
from flow_assets.core.user_code.names import PythonName
from flow_assets.engines.spark import F, T, sql
from flow_assets.engines.spark.errors import explain, is_spark_error
from flow_assets.engines.spark.types import spark_schema
from loader.errors import counted
from loader.field_types import Column, FieldType
from loader.secrets import redact

_ARGUMENT_TYPES = {kind.__name__: kind for kind in (int, float, bool, Decimal, date)}


class UserFunction:
    def __init__(self, name: PythonName, inputs: int, arguments: dict[str, str]) -> None:
        """Import the function, and check that it takes this many inputs and these arguments."""
        from pyspark import cloudpickle

        self._name, self._code = name, name.code
        self._function: Callable[..., Any] = name.load()
        if not callable(self._function):
            raise name.origin.error(f"'{name.attribute}' is not a function")
        self._place = self._code.definition_of(self._function)
        self._secrets = [text for text in arguments.values() if redact(text) != text]
        self._arguments = self._typed(inputs, arguments)
        # Executors have none of these. The user's are for the UDFs that a function on DataFrames may make.
        own = [] if self._code.is_installed else [sys.modules[self._code.namespace]]
        for module in (calling, importing, values, *own):
            cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]

    def _typed(self, inputs: int, arguments: dict[str, str]) -> dict[str, Any]:
        error, typed = self._name.origin.error, dict[str, Any](arguments)
        try:
            signature = inspect.signature(self._function)
            signature.bind(*range(inputs), **arguments)
        except ValueError:
            return typed
        except TypeError as problem:
            given = f"{counted(inputs, 'input')} and {counted(len(arguments), 'argument')}"
            raise error(f"{self._place}: '{self._name.attribute}' cannot take {given}: {problem}") from None
        for key in arguments.keys() & signature.parameters.keys():
            if kind := _type_of(signature.parameters[key]):
                try:
                    typed[key] = TypeAdapter(kind).validate_python(arguments[key])
                except ValidationError:
                    raise error(f"the argument '{key}' is '{arguments[key]}', which is no {kind.__name__}") from None
        return typed

    def on_frames(self, frames: Sequence[sql.DataFrame]) -> sql.DataFrame:
        try:
            with redirect_stdout(sys.stderr):
                result = self._function(*frames, **self._arguments)
            if isinstance(result, sql.DataFrame):
                # Spark Connect finds mistakes only now.
                _ = result.select("*").schema
                return result
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {error}"
            if isinstance(error, Exception) and is_spark_error(error):
                problem = explain(error).message
            raise BuildError(f"{self._code.place_of(error) or self._place}: {problem}") from error
        kind, hint = type(result).__name__, "For a function that takes one record at a time, set 'mode: records'."
        if kind == "DataFrame":
            kind = f"a DataFrame of {type(result).__module__.partition('.')[0]}"
            hint = "Convert it with the input's sparkSession.createDataFrame."
        message = f"{self._place}: '{self._name.attribute}' returned {kind}, not a DataFrame of Spark's"
        raise BuildError(message, hint=hint)

    def on_records(self, frame: sql.DataFrame, given: list[Column], wanted: list[Column]) -> sql.DataFrame:
        """Return the results that `RecordCaller` describes. Each action on them calls the function again."""
        specs = [asdict(Column("", FieldType.struct(columns))) for columns in (given, wanted)]
        try:
            for spec in specs:
                values.codec(spec)
        except values.UnfitValue as unfit:
            hint = "Cast, rename or drop the column first."
            raise BuildError(f"a record cannot be a dict: {unfit}", hint=hint) from None
        caller = calling.RecordCaller(
            self._code, self._name.attribute, self._arguments, specs[0], specs[1], self._secrets
        )
        types = T.StructType().add("row", spark_schema(wanted)).add("record", spark_schema(given))
        # As one column, since `mapInArrow` takes a dot in a name for a path.
        records = frame.select(F.struct("*").alias("record"))
        return records.mapInArrow(caller.results, types.add("reason", "string").add("taken", "long"))


def _type_of(parameter: inspect.Parameter) -> type | None:
    """Return the type that a parameter's annotation, or else its default, asks for in place of text."""
    kind = type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    # An annotation may itself be text.
    name = kind.__name__ if isinstance(kind, type) else str(kind).removesuffix(" | None").rpartition(".")[2]
    return _ARGUMENT_TYPES.get(name)
