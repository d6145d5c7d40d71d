"""A relation's one file at an http or https URL."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from pydantic_core import core_schema

from flow_assets.common.errors import MissingInput
from flow_assets.common.http.access import WebAccess
from flow_assets.common.http.messages import Refused, Request
from flow_assets.common.http.redaction import shown
from flow_assets.common.http.templates import Url
from flow_assets.common.state_folder import keeping_state, prepare_state_folder, state_folder
from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.reading.input_files import InputFile
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.archives import decompressor, is_archive
from flow_assets.core.relations.base import Snapshot
from flow_assets.storage.folders import plain_file
from flow_assets.storage.local import explained
from flow_assets.storage.store import StoredFile
from flow_assets.storage.stores import Stores
from loader.models import Value
from loader.reading import Reader
from loader.yaml_reader import Node

if TYPE_CHECKING:
    from flow_assets.connectors.files.reading.download import Download

# Spark tells the compression by the suffix.
_SUFFIXES = {b"\x1f\x8b": ".gz", **{b"BZh%d" % level: ".bz2" for level in range(1, 10)}}
_HEAD = 512


def is_url(location: str) -> bool:
    return re.match(r"\s*https?://", location, re.IGNORECASE) is not None


class _PathOrUrl(str, Value):
    """In a URL, job arguments are percent-encoded, unless one argument is the whole URL."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> core_schema.CoreSchema:
        return core_schema.str_schema()

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> str | None:
        text: str | None = reader.read(str, node)
        if text is None or not is_url(text):
            return text and replace(reader, is_path=True).text(node)
        if reader.scope and text in reader.scope.run.arguments.values():
            node, reader = replace(node, value=text), replace(reader, scope=None)
        return str(Url.from_yaml(node, reader))


if TYPE_CHECKING:
    PathOrUrl = str
else:
    PathOrUrl = _PathOrUrl


@dataclass(frozen=True)
class UrlSnapshot(Snapshot):
    name: str = field(kw_only=True)
    place: str = field(kw_only=True)
    download: Download = field(kw_only=True)

    @property
    def state(self) -> None:
        """The build reads its own copy, which a change at the server cannot tear."""

    @property
    def is_archive(self) -> bool:
        head = self.download.rewound().read(_HEAD)
        if decompress := decompressor(head):
            # If it is damaged, its reader says so.
            with suppress(Exception):
                head = decompress(self.download.rewound()).read(_HEAD)
        return is_archive(head)

    def as_input_file(self, execution: Execution) -> InputFile:
        """Copies the download to a local file for Spark."""
        folder = execution.cleanup.enter_context(execution.stores.cache.workspace())
        head = self.download.rewound().read(4)
        path = folder / ("download" + next((end for magic, end in _SUFFIXES.items() if head.startswith(magic)), ""))
        with explained("write to", str(folder)):
            folder.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as copy:
                shutil.copyfileobj(self.download.rewound(), copy)
        file = StoredFile(str(path), self.download.size, "", self.newest)
        part = PartitionFiles(str(folder), {}, [plain_file(file)])
        return InputFile(file, part, self.name, self.place, self.name, {}, is_driver_only=True)


def snapshot_of_url(access: WebAccess, request: Request, stores: Stores) -> UrlSnapshot:
    """Identifies the file by its content, so that neither a lost state folder nor a new ETag rebuilds anything."""
    from flow_assets.connectors.files.reading.download import download

    state, place = state_folder(stores.project), shown(request.url)
    if stores.keeps_state:
        with keeping_state(state):
            prepare_state_folder(state)
    try:
        copy = download(access, request, state / "downloads" / "v1" if stores.keeps_state else None)
    except Refused as error:
        if error.status in (404, 410):
            message = f"there is no data at {place}: the server answered {error.status}"
            raise MissingInput(message, hint="Check the URL.") from None
        raise
    name = unquote(urlsplit(place).path.rstrip("/").rpartition("/")[2]) or urlsplit(place).netloc
    return UrlSnapshot({name: copy.digest}, copy.modified, name=name, place=place, download=copy)


def is_served(access: WebAccess, request: Request, stores: Stores) -> bool:
    with suppress(MissingInput):
        return bool(snapshot_of_url(access, request, stores))
    return False
