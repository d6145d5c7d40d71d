from typing import Annotated, Literal

from flow_assets.core.schemas.base import Schema
from loader.errors import suggest
from loader.field_types import Column, Field
from loader.models import Mark


class InlineSchema(Schema):
    """Fields that are written in place.

    ```yaml
    kind: inline
    fields:
      - {name: id, type: int, nullable: false}
      - {name: city}
    primaryKey: id
    ```

    A field's `size`, `format`, `charset` and `collation` do not change what is written.

    ## Types

    | Type | Notes |
    |---|---|
    | `string` (`text`), `varchar(n)`, `char(n)` | On writing, the last two are cut to `n`, and `char` is padded. |
    | `tinyint` (`byte`), `smallint` (`short`), `int` (`integer`), `bigint` (`long`) | 8, 16, 32 and 64 bits |
    | `float`, `double`, `decimal(p,s)` | A bare `decimal` is `decimal(10,0)`. |
    | `boolean` (`bool`), `binary`, `date`, `timestamp` | |
    | `void`, `interval` | Few file formats can store these. |
    | `{kind: array, elementType: T}` | `containsNull` is `true` by default. |
    | `{kind: map, keyType: K, valueType: V}` | The same holds for its values. |
    | `{kind: struct, fields: [...]}` | |

    ## Writing to a schema

    With a schema of any kind, columns are matched by name in any case, put in the schema's order and cast, also inside
    structs, arrays and maps. Missing columns are NULL, and others are dropped. A [lost value](../../concepts/values.md)
    fails the check `lossless`. Three settings under `flowman.default.relation.output.` change these rules:

    - `columnMismatchPolicy` is `add_remove_columns` (the default), `ignore`, `error`, `add_columns_or_ignore`,
      `add_columns_or_error`, `remove_columns_or_ignore` or `remove_columns_or_error`.
    - `typeMismatchPolicy` is `cast_always` (the default), `ignore`, `error`, `cast_compatible_or_ignore` or
      `cast_compatible_or_error`.
    - `charVarcharPolicy` is `pad_and_truncate` (the default), `pad`, `truncate` or `ignore`.
    """

    kind: Literal["inline", "embedded"]
    fields: Annotated[list[Field], Mark.VERBATIM] = []
    """The columns, in order."""
    description: Annotated[str | None, Mark.COSMETIC] = None
    primary_key: Annotated[list[str], Mark.VERIFIES] = []
    """Columns whose values no two rows of a partition may share."""

    def validate_definition(self) -> None:
        self.refuse_repeats(self.declared_columns())
        names = [field.name for field in self.fields]
        for key in self.primary_key:
            if key.lower() not in map(str.lower, names):
                raise self.error(f"the primary key names '{key}', which is no field", suggest(key, names))

    def declared_columns(self) -> list[Column]:
        return [field.column() for field in self.fields]

    def key_columns(self) -> list[str]:
        return self.primary_key
