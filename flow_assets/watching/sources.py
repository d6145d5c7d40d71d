"""The places that a sensor looks at, and the partition that each file there belongs to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from flow_assets.connectors.files.relation import RelationOfFiles
from flow_assets.core.relations.subscription import Topic
from flow_assets.storage.store import is_hidden, join
from flow_assets.watching.cursor import short_hash
from flow_assets.watching.templates import expand_placeholders
from loader.entities import Read, Target
from loader.errors import ProjectError
from loader.partition_names import folder_name, unescape_path_name
from loader.resources import Resource, escape_glob, glob_pattern, has_glob
from loader.scalars import Key
from loader.secrets import redact
from loader.templating.unknown import PLACEHOLDER, is_unknown, placeholder


@dataclass(frozen=True)
class WatchedSource:
    """The files that match `shape`. Each value of its placeholders is one slot, or partition path."""

    shape: Resource
    keys: Sequence[Key]
    """The partition columns, where folders are named `key=value`."""
    recursive: bool

    @cached_property
    def name(self) -> str:
        """The source's key in the cursor. It hashes the path, so a moved source starts afresh."""
        return f"{short_hash(redact(PLACEHOLDER.sub('⟦⟧', self.shape.uri)) + str(self.recursive)):x}"

    @cached_property
    def _fixed(self) -> int:
        segments = self.shape.segments
        return next((i for i, text in enumerate(segments) if has_glob(text) or is_unknown(text)), len(segments))

    @cached_property
    def root(self) -> str:
        return "/".join(self.shape.segments[: self._fixed]) or "/"

    @cached_property
    def _levels(self) -> list[tuple[str, re.Pattern[str]]]:
        texts = self.shape.segments[self._fixed :]
        caseless = [self._key_of(text) is not None for text in texts]
        return [
            (text, re.compile(glob_pattern(text).pattern, re.DOTALL | (re.IGNORECASE if blind else 0)))
            for text, blind in zip(texts, caseless, strict=True)
        ]

    @cached_property
    def _slot_depth(self) -> int:
        return max((index + 1 for index, (text, _) in enumerate(self._levels) if is_unknown(text)), default=0)

    def _key_of(self, segment: str) -> Key | None:
        name, equals, _ = segment.partition("=")
        return next((key for key in self.keys if equals and key.name.lower() == unescape_path_name(name).lower()), None)

    def _names(self, uri: str) -> list[str]:
        return uri.removeprefix(self.root).removeprefix("/").split("/") if uri != self.root else []

    def enters(self, folder: str) -> bool:
        """Whether a build could read anything below the folder."""
        names = self._names(folder)
        on_the_way = zip(names, self._levels, strict=False)
        return (
            not any(map(is_hidden, names))
            and all(name == text or pattern.fullmatch(name) for name, (text, pattern) in on_the_way)
            and (self.recursive or all("=" in name for name in names[len(self._levels) :]))
        )

    def slot_of(self, uri: str) -> str | None:
        """Returns the slot of a folder or file, or None if no build reads it."""
        names = self._names(uri)
        return "/".join(names[: self._slot_depth]) if len(names) >= len(self._levels) and self.enters(uri) else None

    def is_named(self, uri: str) -> bool:
        return len(self._names(uri)) == len(self._levels)

    def place(self, slot: str) -> Resource:
        return Resource(escape_glob(join(self.root, slot)))

    def resource(self, slot: str) -> Resource:
        """Returns the slot's path as a reading relation spells it: `month=01` becomes `month=1`."""
        # A name must not pass for a placeholder.
        names = [escape_glob(self._by_value(name)) for name in slot.replace("⟦", "\x1a").split("/") if name]
        return Resource(join(self.root, *names, *(text for text, _ in self._levels[len(names) :])))

    def _by_value(self, name: str) -> str:
        if key := self._key_of(name):
            with suppress(ProjectError):
                return folder_name(key.name, key.parse_exactly(unescape_path_name(name.partition("=")[2])))
        return name


def topics_read_by(target: Target) -> list[Topic]:
    """A target that writes nothing only looks at a topic, and has no backlog."""
    relations = (read.relation for read in target.reads()) if target.written() else ()
    return [relation for relation in relations if isinstance(relation, Topic)]


def source_of(read: Read, examples: Sequence[Resource]) -> WatchedSource | None:
    """Returns what to watch for a read, or None if it cannot be watched. `examples` are its rendered paths."""
    relation = read.relation
    if not isinstance(relation, RelationOfFiles) or relation.scheme == "http":
        return None
    shape = relation.resources({name: [placeholder(name)] for name in read.selection})[0]
    layout = relation.layout
    return WatchedSource(expand_placeholders(shape, examples), layout.keys if layout.is_hive else (), layout.recursive)
