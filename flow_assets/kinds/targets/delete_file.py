from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from flow_assets.common.errors import BuildError
from flow_assets.connectors.transfer.stored import StoreDestination
from flow_assets.core.decision import Action, Decision
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage import removal
from flow_assets.storage.deletion_list import is_link
from flow_assets.storage.store import Entries
from flow_assets.storage.stores import Stores, scheme_of
from loader.errors import located
from loader.models import Mark
from loader.phases import Phase
from loader.resources import Resource


class DeleteFileTarget(Target):
    """Deletes a file or folder on every build that finds it. Verify fails while it exists.

    Nothing orders it among the other targets but its place in the job, `before` and `after`.

    ```yaml
    kind: deleteFile
    location: $basedir/scratch
    ```
    """

    only_removes: ClassVar[bool] = True

    kind: Literal["deleteFile"]
    location: Annotated[str, Mark.PATH]
    """Taken as it is written, not as a glob. Of a link, only the link goes."""
    recursive: bool = True
    """If false, a folder that holds anything fails the build."""

    def validate_definition(self) -> None:
        if not self.location.strip():
            raise self.error("'location' is empty")
        with located(self.origin.location, self.label):
            scheme_of(self._uri)

    @property
    def _uri(self) -> str:
        return self.scope.uri(self.location)

    def phases(self) -> set[Phase]:
        return {Phase.BUILD, Phase.VERIFY}

    def deletes(self) -> list[Resource]:
        return [Resource(self._uri)]

    def changes(self) -> list[Resource]:
        return self.deletes()

    def validate_use(self, stores: Stores) -> None:
        if reason := removal.why_protected(self._uri, self.scope.project):
            raise self.error(f"refusing to delete {Resource(self._uri)}, {reason}", "Check 'location'.")

    def _exists(self, stores: Stores) -> bool:
        store = stores.of(self._uri)
        return StoreDestination(store, self._uri).exists() or is_link(store, self._uri)

    def decide(self, runtime: Runtime) -> Decision:
        self.validate_use(runtime.stores)
        if self._exists(runtime.stores):
            return Decision(Action.BUILD, "it exists")
        return Decision(Action.SKIP, "it does not exist" + (", and 'location' is no glob" if "*" in self._uri else ""))

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        decision = self.decide(runtime)
        report.uri, report.reason, report.status = self._uri, decision.reason, Status.SKIPPED
        if decision.action is Action.SKIP:
            return
        store = runtime.stores.of(self._uri)
        if not (self.recursive or is_link(store, self._uri) or store.entries(self._uri) in (None, Entries())):
            raise BuildError(
                f"{self._uri} is a folder that is not empty, and 'recursive' is false", hint="Allow 'recursive'."
            )
        with runtime.phase(report, "publish"):
            if is_link(store, self._uri):
                store.delete([self._uri])
            else:
                removal.destroy(store, self._uri, lambda: [""], owner=None)
            # A receipt would claim whatever comes to lie there next.
            StoreDestination(store, self._uri).note(None)
        report.status, report.emptied = Status.BUILT, self.deletes()

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        if self._exists(runtime.stores):
            raise BuildError(f"{self._uri} still exists", hint="Build the target.")
