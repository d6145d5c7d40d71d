from __future__ import annotations

import logging
import posixpath
from contextlib import AbstractContextManager
from typing import Annotated, Literal

from flow_assets.common.errors import MissingInput
from flow_assets.common.state_folder import state_folder
from flow_assets.connectors.transfer.file_set import FileSet
from flow_assets.connectors.transfer.kinds.ssh import SshConnection, require_paramiko
from flow_assets.connectors.transfer.sftp import SftpDestination
from flow_assets.core.decision import Action, Decision
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Runtime
from flow_assets.kinds.targets.file_source_base import FileSourceTarget
from flow_assets.storage.stores import Stores
from loader.entities import Connection
from loader.errors import located
from loader.models import Mark
from loader.phases import Phase
from loader.references import Ref
from loader.resources import Resource

log = logging.getLogger(__name__)
_NO_SOURCE = "the source does not exist"


class SftpUploadTarget(FileSourceTarget):
    """Uploads a file or folder to an SFTP server. Needs `pip install 'flow-assets[sftp]'`.

    Each file arrives under a hidden name, and is renamed once it is whole. It is uploaded again when the source has
    changed, or the upload has changed or is gone. If the source does not exist, the target is skipped with a warning.

    ```yaml
    kind: sftpUpload
    connection: {kind: ssh, host: localhost, username: exporter, keyFile: $basedir/id_ed25519}
    source: $basedir/outbox
    target: /inbox/people.csv
    merge: true
    ```
    """

    kind: Literal["sftpUpload"]
    target: Annotated[str, Mark.PATH]
    """The path on the server: a file, or for a folder that is not merged, a folder."""
    connection: Ref[Connection]
    """Of kind `ssh`; by name, or written in place."""
    merge: bool = False
    """Joins a folder's files into one, as `mergeFiles` does."""
    delimiter: str = ""
    """With `merge`, follows each file."""

    @property
    def _server(self) -> SshConnection:
        if not isinstance(connection := self.connection.get(), SshConnection):
            raise self.error(f"the connection is of kind '{connection.kind}'", "An upload needs one of kind 'ssh'.")
        return connection

    @property
    def _path(self) -> str:
        return posixpath.normpath(self.target.strip())

    def phases(self) -> set[Phase]:
        return {Phase.CREATE, Phase.BUILD}

    @property
    def is_created_by_building(self) -> bool:
        return True

    def provides(self) -> list[Resource]:
        return [Resource(self._server.url(self._path))]

    def why_uncontainable(self) -> str:
        return "it uploads to a server"

    def validate_use(self, stores: Stores) -> None:
        with located(self.origin.location, self.label):
            require_paramiko()

    def place(self, runtime: Runtime) -> AbstractContextManager[SftpDestination]:
        return SftpDestination.open(self._server, self._path, self.name, state_folder(runtime.project))

    def file_set(self, execution: Execution) -> FileSet:
        source = self.source_in(execution.stores)
        return source.merged(self.delimiter.encode()) if self.merge else source.as_it_is()

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        with self.place(runtime) as place:
            return "the folder exists" if place.is_folder(posixpath.dirname(place.path)) else None

    def create(self, runtime: Runtime, report: BuildReport) -> None:
        with self.place(runtime) as place:
            place.make_folder(posixpath.dirname(place.path))

    def _lacks_source(self, runtime: Runtime) -> bool:
        try:
            self.source_in(runtime.stores).as_it_is()
        except MissingInput:
            return not self.scope.force
        return False

    def decide(self, runtime: Runtime) -> Decision:
        return Decision(Action.SKIP, _NO_SOURCE) if self._lacks_source(runtime) else super().decide(runtime)

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        if self._lacks_source(runtime):
            log.warning("%s: nothing is uploaded, since there is no data at %s", report.label, self.source_uri)
            report.status, report.reason = Status.SKIPPED, _NO_SOURCE
        else:
            super().build(runtime, report)
