"""The files that a transfer copies, and the receipt that it leaves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import ValidationError

from flow_assets.storage.build_record import Stored

ITSELF = ""
"""The name of the one file of a file set that is no folder."""
Content = Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class FileSet:
    version: str
    """Changes when the content does."""
    files: dict[str, Content]
    """By path from the top, in the order of delivery. Nothing is read until then."""
    version_by_time: str
    """What a receipt of the first release has for it."""
    sizes: dict[str, int] = field(default_factory=dict)
    """Those of the source files."""

    @property
    def is_folder(self) -> bool:
        return ITSELF not in self.files


class Receipt(Stored):
    """A stored format; see docs/storage.md."""

    version: Literal[1] = 1
    project: str | None = None
    """The first release did not record it."""
    target: str
    definition: str = ""
    source: str = ""
    sizes: dict[str, int] = {}
    """Those of the source files."""
    files: dict[str, str] = {}
    """The size and version of each delivered file."""
    commit: str | None = None
    """None until the delivery is whole."""

    def of(self, file_set: FileSet) -> Self:
        return self.model_copy(update={"source": file_set.version, "sizes": file_set.sizes})

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    @classmethod
    def decode(cls, content: bytes | None) -> Self | None:
        try:
            return cls.model_validate_json(content or b"")
        except ValidationError:
            return None
