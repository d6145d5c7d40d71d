from __future__ import annotations

from typing import Literal

from flow_assets.common.errors import BuildError
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.documentation.settings import Collector, DocumentationSettings, Generator, project_settings
from flow_assets.storage.stores import Stores
from loader.phases import Phase


class DocumentationTarget(Target):
    """Writes the [documentation](../../guides/document-a-project.md) of the whole project, in the verify phase.

    With neither `collectors` nor `generators`, it does what `documentation generate` does. A failed check or missing
    data shows on the pages and fails nothing. If the folder cannot be written, the target passes with errors.

    ```yaml
    kind: documentation
    collectors:
      - kind: relations
      - kind: mappings
      - kind: lineage
    generators:
      - kind: file
        location: $basedir/site
        excludeMappings: cit.*
    ```
    """

    kind: Literal["documentation", "document"]
    collectors: list[Collector] = []
    """What to gather."""
    generators: list[Generator] = []
    """Where to write it."""

    def phases(self) -> set[Phase]:
        return {Phase.VERIFY}

    def _settings(self) -> DocumentationSettings:
        if not (self.collectors or self.generators):
            return project_settings(self.scope)
        settings = DocumentationSettings(collectors=self.collectors, generators=self.generators)
        settings._origin = self.origin
        return settings

    def validate_use(self, stores: Stores) -> None:
        self._settings()

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        from flow_assets.documentation.generating import generate

        try:
            with runtime.phase(report, "document"):
                for generated in generate(self._settings(), self.scope, runtime):
                    runtime.progress.show(str(generated))
        except BuildError as error:
            report.status, report.reason = Status.WITH_ERRORS, str(error)
