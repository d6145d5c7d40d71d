"""The manifest: the list of a folder's files, whose arrival is the commit. See docs/storage.md."""

import json
import re
import uuid
from collections.abc import Sequence
from typing import Literal

from pydantic import ValidationError

from flow_assets.common.errors import Damaged, StorageError
from flow_assets.storage.build_record import BuildRecord, Stored
from loader.partition_names import escape_path_name

MANIFEST, SUCCESS = "_manifest.json", "_SUCCESS"
FORMAT, VERSION = "flow-assets", 1
BATCHES_KEPT = 1000
_OUR_FILE = re.compile(r"part-\d+-fa([0-9a-f]{20})(\..*)?")


def new_commit() -> str:
    """Make a commit id, of the length by which `attempt_of` recognizes our files."""
    return uuid.uuid4().hex[:20]


def record_name(writer: str) -> str:
    """The record of a write to several folders lies above them, under this name."""
    return f"_manifest.{escape_path_name(writer)}.json"


def is_record(name: str) -> bool:
    return re.fullmatch(r"_manifest\..+\.json", name) is not None


def refuse_newer(found: object, known: int, uri: str) -> None:
    if isinstance(found, int) and found > known:
        raise StorageError(
            f"{uri} has format version {found}; this release reads up to {known}", hint="Upgrade flow-assets."
        )


class DamagedManifest(Damaged):
    pass


class Manifest(Stored):
    format: Literal["flow-assets"] = "flow-assets"
    version: Literal[1] = 1
    commit: str
    files: dict[str, int]
    """Sizes, by path from the manifest's folder."""
    build: BuildRecord | None = None
    batches: list[str] = []
    """The latest appends, so that a retry of one is recognised."""
    superseded: list[str] = []
    """Files of the version before, which are deleted after the commit."""
    placeholder: bool = False
    """Describes what was there before our first commit, to hide new files until then."""
    fence: str | None = None
    """Set when a dead writer's files are swept, so that its conditional commit cannot succeed after all."""
    project: str | None = None
    """The project that wrote a partition of a dynamic write, whose manifest has no `build`."""
    former_projects: list[str] = []
    """In the record of a dynamic write, the projects that it was taken over from."""
    absorbed: list[str] = []
    """Files of other tools that an append found. They are read, and never deleted."""
    digest: str | None = None
    """The SHA-256 of a file that is an output by itself."""
    doubles_quotes: bool = False
    """Whether such a file is CSV with the quotes of RFC 4180, whatever the options say by now."""

    @property
    def written_by(self) -> str | None:
        """The project that wrote the data. The first release did not record it."""
        return self.build.project if self.build else self.project

    def following(self, batches: Sequence[str]) -> "Manifest":
        """Return a copy that also lists these earlier batches."""
        return self.model_copy(update={"batches": [*batches, *self.batches][-BATCHES_KEPT:]})

    @classmethod
    def of_build(cls, commit: str, record: BuildRecord, batch: str | None) -> "Manifest":
        """Make the manifest of a build, without files yet."""
        return cls(commit=commit, files={}, build=record, batches=[batch] if batch else [])

    def fenced(self) -> "Manifest":
        """Return a copy with a new fence, so that its stored version is unique."""
        return self.model_copy(update={"fence": uuid.uuid4().hex})

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    @classmethod
    def decode(cls, content: bytes, uri: str) -> "Manifest | None":
        """Parse a manifest. Return None for another tool's file of the same name."""
        try:
            data = json.loads(content)
            if not isinstance(data, dict) or data.get("format") != FORMAT:
                return None
            refuse_newer(data.get("version"), VERSION, uri)
            return cls.model_validate(data)
        except (ValueError, ValidationError) as error:
            raise DamagedManifest(f"{uri} is damaged", hint="Build the target that writes it again.") from error


TOMBSTONE = Manifest(commit="removed", files={}, placeholder=True)
"""Hides all of a folder while it is being deleted."""


def file_name(number: int, attempt: str, spark_name: str) -> str:
    """Make a file name that no other attempt uses, with the format's and the codec's suffixes."""
    suffixes = re.sub(r"^[^.]*(\.c\d+)?", "", spark_name)
    return f"part-{number:05d}-fa{attempt}{suffixes}"


def attempt_of(name: str) -> str | None:
    """The attempt that wrote a file, if we did."""
    match = _OUR_FILE.fullmatch(name)
    return match[1] if match else None
