"""The formats and options with which Sail reads files as Spark does. Any other goes to Spark."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql.connect import proto
from pyspark.sql.types import DataType, StructField, StructType
from zlib_ng import zlib_ng

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.formats.scans import File, Scratch
from flow_assets.engines.sail.planning.dataframes import schema_of
from flow_assets.engines.sail.planning.plan import Column, Plan

_FLAG = "(?i)true|false"
_VALUES = {
    "dateFormat": ".+",
    "timestampFormat": ".+",
    "timestampNTZFormat": ".+",
    "mode": "(?i)PERMISSIVE|FAILFAST",
    "columnNameOfCorruptRecord": ".+",
}
_CSV = {"sep": r"[,;|:~^\t ]|\\t", "quote": '"', "escape": r'["\\]', "nullValue": "(?s).*"}
_JSON = {"allowNonNumericNumbers": "(?i)true"} | dict.fromkeys(
    # Only strict JSON is parsed here, so these change nothing.
    ("allowComments", "allowUnquotedFieldNames", "allowSingleQuotes", "allowNumericLeadingZeros",
     "allowBackslashEscapingAnyCharacter", "allowUnquotedControlChars"),
    _FLAG,
)  # fmt: skip
_PARSED_FILES = _VALUES | {
    "mode": "(?i)PERMISSIVE|FAILFAST|DROPMALFORMED",
    # What Spark puts in such a column depends on the columns in use. The search for bad rows uses all.
    "columnNameOfCorruptRecord": "_unparsed_row",
    "multiLine": _FLAG,
    "encoding": "(?i)UTF-8",
    "compression": ".*",
    "decimalSeparator": ".*",
    "timeZone": "UTC",
}
_ENCODINGS = "(?i)UTF-?8|US-ASCII|ISO-8859-1|ISO-8859-15|latin1|windows-1252|cp1252"
OF_TEXTS = {"csv": _VALUES | _CSV, "json": _VALUES | _JSON}
"""The options of `from_csv` and `from_json`."""
FORMATS: dict[str, dict[str, str]] = {
    "csv": _PARSED_FILES | _CSV | {
        "delimiter": _CSV["sep"], "header": _FLAG, "lineSep": r"\r?\n", "encoding": _ENCODINGS, "charset": _ENCODINGS,
        "inferSchema": _FLAG, "enforceSchema": "(?i)true", "quoteAll": _FLAG, "escapeFormulas": _FLAG,
        "comment": "[#%!]", "ignoreLeadingWhiteSpace": _FLAG, "ignoreTrailingWhiteSpace": _FLAG,
    },
    "json": _PARSED_FILES | _JSON | {"ignoreNullFields": _FLAG},
    "parquet": {"compression": ".*", "mergeSchema": "(?i)false"},
    "text": {"compression": ".*", "wholetext": "(?i)false"},
}  # fmt: skip
"""By format, the options and a pattern for the values that each may have. A module of `formats` reads each."""
ANY_FORMAT = {
    "basePath": ".*",
    "recursiveFileLookup": _FLAG,
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}
NAME_COLUMN, PATH_COLUMN = "_flow_assets_file_name", "_flow_assets_file_url"
"""The options that add a column of their own name, with the name, or the URL, of each row's file."""
_UNREADABLE: tuple[Any, ...] = (OSError, EOFError, UnicodeError, zlib_ng.error, pa.ArrowException)
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_FOLDER_VALUES: dict[DataType, str] = {
    t.STRING: "(?s).*",
    t.BOOLEAN: "true|false",
    t.DATE: r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
    t.TIMESTAMP: r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}",
    t.INT: "-?[0-9]{1,9}",
    t.LONG: "-?[0-9]{1,18}",
}


def proved_options(what: str, given: Mapping[str, str], allowed: Mapping[str, str]) -> dict[str, str]:
    """Return the options as the table spells them. Raises for one that it lacks."""
    names, found = {name.lower(): name for name in allowed}, {}
    for key, value in given.items():
        if (name := names.get(key.lower())) is None or name in found or not re.fullmatch(allowed[name], value):
            raise NeedsSpark(f"the option `{key}` of {what}")
        found[name] = value
    return found


class FileReader:
    """Plans the reads of files on local disk. What it has to copy for them is removed by `cleanup`."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._scratch = Scratch(cleanup)

    def __call__(self, source: proto.Read.DataSource) -> Plan:
        name, given = source.format.lower(), dict(source.options)
        if name not in FORMATS or source.predicates or not source.paths:
            raise NeedsSpark(f"reading {name.rpartition('.')[2].removesuffix('fileformat')}")
        added = [option for option in (NAME_COLUMN, PATH_COLUMN) if given.pop(option, None)]
        options = proved_options(name, given, FORMATS[name] | ANY_FORMAT)
        schema = schema_of(source.schema).toNullable() if source.schema else None
        paths = [path for spelled in source.paths for path in _files_at(spelled)]
        folders = _folder_values(paths, options)
        keys = _key_fields(folders, schema)
        if schema is not None:
            schema = StructType([each for each in schema if each not in keys])
            t.spelled(schema)
        files = []
        for path, values in zip(paths, folders, strict=True):
            names = {NAME_COLUMN: os.path.basename(path), PATH_COLUMN: f"file:{path}"}
            files.append(File(path, (*values.values(), *(names[option] for option in added))))
        try:
            plan: Plan = import_module(f"{__package__}.formats.{name}").read(files, schema, options, self._scratch)
        except _UNREADABLE as error:
            raise NeedsSpark(f"a file that cannot be read as {name} ({type(error).__name__})") from error
        return _with_constants(plan, [*keys, *(StructField(each, t.STRING) for each in added)])


def _with_constants(plan: Plan, fields: Sequence[StructField]) -> Plan:
    """Name and type the last columns, which the scan has as text."""
    if not fields:
        return plan
    own, texts = plan.columns[: -len(fields)], plan.columns[-len(fields) :]
    if any(column.is_named(each.name) for column in own for each in fields):
        raise NeedsSpark("a column that has the name of a partition column in another case")
    columns = [Column(each.name, each.dataType, each.nullable, each.metadata) for each in fields]
    computed = {new.id: cast(old.value, new.type).proved() for new, old in zip(columns, texts, strict=True)}
    return plan.projected([*own, *columns], computed)


def _local(url: str) -> str:
    if not (path := url.removeprefix("file://")).startswith("/") or "//" in path:
        raise NeedsSpark("files that are not on this machine")
    if re.search("[\ud800-\udfff]", path):
        raise NeedsSpark("a file name that is not in UTF-8")
    return path


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) or name.endswith("._COPYING_")


def _files_at(spelled: str) -> list[str]:
    """Return the file that a path names, or those of a folder. Sail would take a missing one for empty."""
    path = _local(spelled)
    if re.search(r"[*?\[\]{}\\]", path):
        if re.search(r"[*?\[\]{}\\]", re.sub(r"\\.", "", path)):
            raise NeedsSpark("a glob")
        path = re.sub(r"\\(.)", r"\1", path)
    paths = [path]
    if not os.path.isfile(path):
        names = sorted(os.listdir(path)) if os.path.isdir(path) else []
        paths = [os.path.join(path, name) for name in names if "=" in name or not _is_hidden(name)]
        if not paths or not all(map(os.path.isfile, paths)):
            raise NeedsSpark("a path that is neither a file nor a folder of files")
    if any(_is_hidden(os.path.basename(each)) for each in paths):
        raise NeedsSpark("a hidden file")
    return paths


def _folder_values(paths: Sequence[str], options: Mapping[str, str]) -> list[dict[str, str | None]]:
    """Return for each file what the `key=value` folders between `basePath` and it say."""
    if "basePath" not in options:
        return [{}] * len(paths)
    base, found = _local(options["basePath"]).rstrip("/") + "/", []
    for path in paths:
        folders = path.removeprefix(base).split("/")[:-1]
        pairs = [re.fullmatch(r"([^=%]+)=((?:[^=%]|%[0-7][0-9A-Fa-f])+)", folder) for folder in folders]
        values = {pair[1]: None if pair[2] == _NULL_FOLDER else unquote(pair[2]) for pair in pairs if pair}
        is_recursive = options.get("recursiveFileLookup", "").lower() == "true"
        if is_recursive or not path.startswith(base) or len(values) < len(folders):
            raise NeedsSpark("folders that are not named `key=value`")
        found.append(values)
    return found


def _key_fields(folders: Sequence[Mapping[str, str | None]], schema: StructType | None) -> list[StructField]:
    """Return the schema's fields for the folders' keys. Spark would infer the type of any other."""
    declared, keys = {each.name: each for each in schema or ()}, list(folders[0])
    if any(list(values) != keys for values in folders) or not declared.keys() >= set(keys):
        raise NeedsSpark("partition columns that have to be inferred")
    for key in keys:
        pattern = _FOLDER_VALUES.get(declared[key].dataType, "(?!)")
        if not all(text is None or re.fullmatch(pattern, text) for text in {values[key] for values in folders}):
            raise NeedsSpark(f"these values of the partition column `{key}`")
    return [declared[key] for key in keys]
