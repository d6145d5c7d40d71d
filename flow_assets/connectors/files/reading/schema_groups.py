"""Sorts Parquet, ORC and Avro files by the columns that they have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from flow_assets.common.errors import StorageError
from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.reading.footers import Footer, FooterReader, avro_footer
from flow_assets.connectors.files.reading.input_files import InputFile, peeker_of, threads_for
from flow_assets.core.execution import Execution
from flow_assets.storage.manifest import attempt_of
from loader.resources import glob_pattern


@dataclass
class SchemaGroups:
    groups: dict[Footer, list[InputFile]] = field(default_factory=dict)
    damaged: dict[InputFile, str] = field(default_factory=dict)
    """With what is wrong."""


def group_by_schema(
    sources: Sequence[InputFile], file_format: Format, execution: Execution, in_place: bool = False
) -> SchemaGroups:
    """`in_place` is for files that are not going to be read, so that none is fetched."""
    if glob := file_format.option("pathGlobFilter"):
        sources = [source for source in sources if glob_pattern(glob).fullmatch(source.file.name)]
    if sources and file_format.is_a("avro") and (schema := file_format.option("avroSchema")):
        return SchemaGroups({avro_footer(schema): list(sources)})
    alike: dict[Hashable, list[InputFile]] = defaultdict(list)
    for source in sources:
        alike[_known_by(source)].append(source)
    footers = _footers([files[0] for files in alike.values()], file_format, execution, in_place)
    # A damaged file says nothing of those that it stood for.
    rest = [each for files in alike.values() if isinstance(footers[files[0]], str) for each in files[1:]]
    footers |= _footers(rest, file_format, execution, in_place)
    found, lists = SchemaGroups(), dict[int, list[InputFile]]()
    for files in alike.values():
        for source in files:
            if isinstance(footer := footers.get(source, footers[files[0]]), str):
                found.damaged[source] = footer
                continue
            if id(footer) not in lists:
                # A footer of many columns is slow to hash.
                lists[id(footer)] = found.groups.setdefault(footer, [])
            lists[id(footer)].append(source)
    if file_format.flag("ignoreCorruptFiles", False):
        found.damaged.clear()
    return found


def _known_by(source: InputFile) -> Hashable:
    """The same for files of ours that have the same columns, so that one of them can stand for all."""
    manifest, attempt = source.part.folders[0].manifest, attempt_of(source.name)
    if manifest and manifest.build and manifest.commit == attempt and manifest.build.columns:
        return source.name.rpartition(".")[2], *((each.name, each.type) for each in manifest.build.columns)
    return attempt if manifest and attempt else source


def _footers(
    sources: Sequence[InputFile], file_format: Format, execution: Execution, in_place: bool
) -> dict[InputFile, Footer | str]:
    if not sources:
        return {}
    opened, reader = peeker_of(sources, execution, in_place), FooterReader(file_format.name.lower())

    def footer(source: InputFile) -> Footer | str:
        with opened(source) as file:
            try:
                return reader.read(file)
            except StorageError:
                # No fault of the file's.
                raise
            except Exception as error:
                return f"it is cut short, corrupt or no {file_format.name}: {error}"

    with threads_for(sources, execution) as pool:
        return dict(zip(sources, pool.map(footer, sources), strict=True))
