"""From a project to its documentation."""

import logging
from dataclasses import dataclass
from pathlib import Path

from flow_assets.building.runtime import Runtime
from flow_assets.documentation.collecting import collect
from flow_assets.documentation.output import earlier_files, replace_files
from flow_assets.documentation.pages import Site
from flow_assets.documentation.rendering import render
from flow_assets.documentation.settings import DocumentationSettings, Generator
from loader.errors import counted, located
from loader.scope import Scope

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Generated:
    site: Site
    start: Path
    """The file to open."""

    def __str__(self) -> str:
        counts = [counted(len(self.site.of(category)), category) for category in ("relation", "mapping", "target")]
        checks = ", ".join(f"{number} {outcome}" for outcome, number in self.site.outcomes.items())
        return f"Documented {', '.join(counts)}{f' (checks: {checks})' if checks else ''} in {self.start}"


def generate(settings: DocumentationSettings, scope: Scope, runtime: Runtime) -> list[Generated]:
    """Raises only where a folder cannot be written."""
    if not settings.generators:
        log.warning("%s: there are no 'generators', so no documentation is written", settings.origin.location)
        return []
    for generator in settings.generators:
        # Before the checks, which may take long.
        with located(generator.origin.location):
            earlier_files(generator.folder)
    with runtime.execution() as execution:
        site = collect(scope, execution, {collector.kind for collector in settings.collectors})
    for page in site.pages.values():
        for problem in page.problems:
            log.warning("the page of %s '%s' is incomplete: %s", *page.name, problem)
    return [_write(site, generator) for generator in settings.generators]


def _write(site: Site, generator: Generator) -> Generated:
    shown = site.only(lambda name: generator.shows(*name))
    files = render(shown, generator.template)
    with located(generator.origin.location):
        replace_files(generator.folder, files)
    return Generated(shown, generator.folder / next(iter(files)))
