"""Sorts Parquet, ORC and Avro files by the columns that they have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from flow_assets.common.errors import StorageError
from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.reading.footers import Footer, FooterReader, avro_footer
from flow_assets.connectors.files.reading.input_files import InputFile, footer_opener_of, threads_for
from flow_assets.core.execution import Execution
from flow_assets.storage.manifest import attempt_of
from loader.resources import glob_pattern


@dataclass
class SchemaGroups:
    groups: dict[Footer, list[InputFile]] = field(default_factory=dict)
    damaged: dict[InputFile, str] = field(default_factory=dict)
    """The files that cannot be read, with the reason."""


def group_by_schema(
    files: Sequence[InputFile], file_format: Format, execution: Execution, in_place: bool = False
) -> SchemaGroups:
    """Group files by footer. Pass `in_place` for files that will not be read, so that none is downloaded."""
    if glob := file_format.option("pathGlobFilter"):
        files = [file for file in files if glob_pattern(glob).fullmatch(file.stored.name)]
    if files and file_format.is_a("avro") and (schema := file_format.option("avroSchema")):
        return SchemaGroups({avro_footer(schema): list(files)})
    alike: dict[Hashable, list[InputFile]] = defaultdict(list)
    for file in files:
        alike[_schema_key(file)].append(file)
    footers = _footers([group[0] for group in alike.values()], file_format, execution, in_place)
    # A damaged file says nothing of those that it stood for.
    rest = [each for group in alike.values() if isinstance(footers[group[0]], str) for each in group[1:]]
    footers |= _footers(rest, file_format, execution, in_place)
    found, lists = SchemaGroups(), dict[int, list[InputFile]]()
    for group in alike.values():
        for file in group:
            if isinstance(footer := footers.get(file, footers[group[0]]), str):
                found.damaged[file] = footer
                continue
            if id(footer) not in lists:
                # A footer of many columns is slow to hash.
                lists[id(footer)] = found.groups.setdefault(footer, [])
            lists[id(footer)].append(file)
    if file_format.flag("ignoreCorruptFiles", False):
        found.damaged.clear()
    return found


def _schema_key(file: InputFile) -> Hashable:
    """Return a key that our files with the same columns share, so that one footer is read for all."""
    manifest, attempt = file.partition.folders[0].manifest, attempt_of(file.name)
    if manifest and manifest.build and manifest.commit == attempt and manifest.build.columns:
        return file.name.rpartition(".")[2], *((each.name, each.type) for each in manifest.build.columns)
    return attempt if manifest and attempt else file


def _footers(
    files: Sequence[InputFile], file_format: Format, execution: Execution, in_place: bool
) -> dict[InputFile, Footer | str]:
    if not files:
        return {}
    opened, reader = footer_opener_of(files, execution, in_place), FooterReader(file_format.name.lower())

    def footer(file: InputFile) -> Footer | str:
        with opened(file) as handle:
            try:
                return reader.read(handle)
            except StorageError:
                # No fault of the file's.
                raise
            except Exception as error:
                return f"it is cut short, corrupt or no {file_format.name}: {error}"

    with threads_for(files, execution) as pool:
        return dict(zip(files, pool.map(footer, files), strict=True))
