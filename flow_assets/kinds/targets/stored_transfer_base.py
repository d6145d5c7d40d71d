"""The base class of the targets whose bytes stay in our own storage, where they can be verified and removed."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from flow_assets.common.errors import ForeignData, MissingInput
from flow_assets.connectors.transfer.destination import TransferDestination
from flow_assets.connectors.transfer.stored import StoreDestination
from flow_assets.core.decision import Action, Decision
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.runtime import Runtime
from flow_assets.kinds.targets.transfer_base import TransferTarget
from flow_assets.storage.folders import has_wildcard
from flow_assets.storage.removal import refuse_protected
from flow_assets.storage.stores import Stores, scheme_of
from loader.errors import located
from loader.phases import Phase
from loader.resources import Resource


class StoredTransferTarget(TransferTarget):
    @property
    def output_uri(self) -> str:
        raise NotImplementedError

    def check_output(self, key: str, location: str) -> None:
        """Raises for an output that cannot be written. `key` is the YAML key that names it."""
        if not location.strip():
            raise self.error(f"'{key}' is empty")
        with located(self.origin.location, self.label):
            scheme_of(self.output_uri)
        if has_wildcard(self.output_uri):
            raise self.error(f"cannot write to {location}, which is a glob")

    def final_uri(self, stores: Stores) -> str:
        """The output itself, or a file inside it."""
        return self.output_uri

    def _place(self, runtime: Runtime, verb: str) -> StoreDestination:
        uri = self.final_uri(runtime.stores)
        refuse_protected(uri, self.scope.project, verb)
        return StoreDestination(runtime.stores.of(uri), uri, self.scope.project.name, runtime.take_over)

    def place(self, runtime: Runtime) -> AbstractContextManager[StoreDestination]:
        return nullcontext(self._place(runtime, "replace"))

    def decision(self, place: TransferDestination, execution: Execution) -> Decision:
        assert isinstance(place, StoreDestination)
        decision = super().decision(place, execution)
        if not decision.keeps_any_output and (project := place.other_project):
            decision = replace(
                decision, action=Action.BUILD, reason=f"the output was written by the project '{project}'"
            )
        try:
            if decision.action is Action.BUILD and not decision.refusal:
                place.contents().refuse_foreign()
        except ForeignData as foreign:
            return replace(decision, reason=foreign.message, refusal=foreign)
        return decision

    @property
    def overwrites(self) -> bool:
        return self.may_replace

    def replaced(self, stores: Stores) -> list[Resource]:
        uri = self.output_uri
        # Several files may be put into one folder. `check` asks no server, so there the name has to tell.
        if uri.startswith("/"):
            place = StoreDestination(stores.of(uri), uri)
            may_be_shared = place.is_folder() and not place.belongs_to(self.name)
        else:
            may_be_shared = "." not in uri.rpartition("/")[2]
        return [Resource(uri)] if self.may_replace and not may_be_shared else []

    def phases(self) -> set[Phase]:
        return {Phase.BUILD, Phase.VERIFY, Phase.TRUNCATE, Phase.DESTROY}

    def provides(self) -> list[Resource]:
        return [Resource(self.output_uri)]

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        if not phase.removes:
            return None
        place = self._place(runtime, phase.value)
        return None if place.exists() or place.receipt() else "it does not exist"

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        place = self._place(runtime, "verify")
        published, receipt = place.published(), place.receipt()
        report.uri = place.uri
        if not published.loaded or (receipt and receipt.commit is None):
            raise MissingInput(f"nothing is published at {place.uri}", hint="Build the target.")
        report.version, report.files, report.bytes = published.version, published.files, published.bytes

    def removed(self, phase: Phase, stores: Stores) -> list[Resource]:
        uri = self.final_uri(stores)
        return [Resource(uri)] if StoreDestination(stores.of(uri), uri).exists() else []

    def refuse_removal(self, phase: Phase, runtime: Runtime) -> None:
        self._place(runtime, phase.value).contents().refuse_foreign()

    def truncate(self, runtime: Runtime, report: BuildReport) -> None:
        place = self._place(runtime, report.phase.value)
        with place.locked():
            place.remove()
        report.emptied = [Resource(place.uri)]

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        self.truncate(runtime, report)
