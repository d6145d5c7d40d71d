"""Generates a project's documentation."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from flow_assets.core.runtime import Runtime
from flow_assets.documentation.collecting import collect
from flow_assets.documentation.output import replace_files, require_own
from flow_assets.documentation.pages import CATEGORIES, Site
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
        counts = [counted(len(self.site.of(category)), category) for category in CATEGORIES]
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
            require_own(generator.folder)
    collectors = {collector.kind for collector in settings.collectors}
    site = runtime.executed(lambda execution: collect(scope, execution, collectors))
    for page in site.pages.values():
        for problem in [] if page.expects_problems else page.problems:
            log.warning("the page of %s '%s' is incomplete: %s", *page.name, problem)
    return _write(site, settings.generators)


def _write(site: Site, generators: list[Generator]) -> list[Generated]:
    generated: list[Generated] = []
    folders: dict[Path, dict[str, str]] = defaultdict(dict)
    for generator in generators:
        if generator.names_own_templates:
            message = "%s: a folder of templates is not supported, so 'html' stands in for '%s'"
            log.warning(message, generator.origin.location, generator.template)
        shown = site.only(generator.shows)
        files = render(shown, generator.template)
        # Together, or the second generator of a folder would replace the first one's files.
        folders[generator.folder] |= files
        generated.append(Generated(shown, generator.folder / next(iter(files))))
    for folder, generator in {generator.folder: generator for generator in generators}.items():
        with located(generator.origin.location):
            replace_files(folder, folders[folder])
    return generated
