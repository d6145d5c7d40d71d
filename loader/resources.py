"""Physical resources, and which of them overlap. Dependencies come from here."""

import getpass
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, TypeVar

from loader.templating.unknown import PLACEHOLDER, is_unknown, parameters_in, readable

T = TypeVar("T")
_GLOB = re.compile(r"\\(.)|(\*)|(\?)|\[([!^]?)([^\]]+)\]|\{([^}]*)\}|(.)", re.DOTALL)
_GLOB_SIGN = re.compile(r"[*?\[{\\]")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?=/)")


def normalize_uri(location: str, default_file_system: str | None = None) -> str:
    """One spelling per place: an absolute path for local files, `s3://` for all of S3."""
    if default_file_system and not default_file_system.startswith("file:"):
        location = _on_file_system(location, default_file_system.rstrip("/"))
    match = _SCHEME.match(location)
    scheme, rest = (match[1].lower(), location[match.end() :]) if match else ("file", location.removeprefix("file:"))
    if scheme == "file":
        return os.path.abspath(re.sub("^/+(localhost/)?" if match else "^/+", "/", rest))
    scheme = "s3" if scheme in ("s3a", "s3n") else scheme
    authority, _, path = rest[2:].partition("/") if rest.startswith("//") else ("", "", rest)
    return f"{scheme}://" + "/".join([authority, *filter(None, path.split("/"))])


def _on_file_system(location: str, root: str) -> str:
    """As Hadoop completes a path that names no file system, or no host."""
    if location.startswith(hostless := root.partition(":")[0] + ":///"):
        return f"{root}/{location.removeprefix(hostless)}"
    if _SCHEME.match(location) or location.startswith("file:"):
        return location
    return root + (location if location.startswith("/") else f"/user/{getpass.getuser()}/{location}")


def has_glob(text: str) -> bool:
    return _GLOB_SIGN.search(text) is not None


def escape_glob(text: str) -> str:
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", text)


def _glob_source(glob: str) -> str:
    def translate(match: re.Match[str]) -> str:
        escaped, star, question, negated, characters, alternatives, plain = match.groups()
        if characters:
            return f"[{'^' if negated else ''}{re.escape(characters).replace(re.escape('-'), '-')}]"
        if alternatives is not None:
            return f"(?:{'|'.join(map(_glob_source, alternatives.split(',')))})"
        return ".*" if star else "." if question else re.escape(escaped or plain)

    return _GLOB.sub(translate, glob)


@lru_cache(maxsize=20_000)
def glob_pattern(segment: str) -> re.Pattern[str]:
    """One path segment in Hadoop's glob syntax. A placeholder matches anything."""
    try:
        return re.compile(_glob_source(PLACEHOLDER.sub("*", segment)), re.DOTALL)
    except re.error:
        # Such as `[z-a]`, which can only be a name.
        return re.compile(re.escape(segment))


def _is_open(segment: str) -> bool:
    return has_glob(segment) or is_unknown(segment)


def _segments_meet(a: str, b: str) -> bool:
    if a == b:
        return True
    if not (_is_open(a) and _is_open(b)):
        return any(glob_pattern(x).fullmatch(y) for x, y in ((a, b), (b, a)) if _is_open(x))
    # Two patterns can meet unless their fixed ends disagree.
    (head_a, *_, tail_a), (head_b, *_, tail_b) = (re.split(r"[*?\[\]{}⟦⟧\\]", x) for x in (a, b))
    return (head_a.startswith(head_b) or head_b.startswith(head_a)) and (
        tail_a.endswith(tail_b) or tail_b.endswith(tail_a)
    )


@dataclass(frozen=True)
class Resource:
    """A place that holds data, as a normalized URI that may have globs and placeholders."""

    uri: str

    @property
    def segments(self) -> list[str]:
        return self.uri.rstrip("/").split("/")

    @property
    def parameters(self) -> set[str]:
        return parameters_in(self.uri)

    def overlaps(self, other: "Resource") -> bool:
        """Whether they are equal, or one holds the other."""
        return all(map(_segments_meet, self.segments, other.segments))

    def holds(self, other: "Resource") -> bool:
        return len(self.segments) <= len(other.segments) and self.overlaps(other)

    def surely_overlaps(self, other: "Resource") -> bool:
        """Whether they overlap whatever the parameters turn out to be."""
        pairs = zip(self.segments, other.segments, strict=False)
        return all(a == b or (_segments_meet(a, b) and not is_unknown(a + b)) for a, b in pairs)

    def __str__(self) -> str:
        return readable(self.uri)


@dataclass
class ResourceIndex(Generic[T]):
    """Finds the owners of overlapping resources without comparing all pairs."""

    owners: list[T] = field(default_factory=list)
    fixed: "dict[str, ResourceIndex[T]]" = field(default_factory=dict)
    open: "dict[str, ResourceIndex[T]]" = field(default_factory=dict)

    def add(self, resource: Resource, owner: T) -> None:
        node = self
        for segment in resource.segments:
            node = (node.open if _is_open(segment) else node.fixed).setdefault(segment, ResourceIndex())
        node.owners.append(owner)

    def overlapping(self, resource: Resource) -> Iterator[T]:
        return self._below(resource.segments)

    def _below(self, segments: list[str]) -> Iterator[T]:
        yield from self.owners
        segment = segments[0] if segments else "*"
        exact = {segment: self.fixed[segment]} if segment in self.fixed else {}
        for name, child in [*(self.fixed if _is_open(segment) else exact).items(), *self.open.items()]:
            if _segments_meet(segment, name):
                yield from child._below(segments[1:])
