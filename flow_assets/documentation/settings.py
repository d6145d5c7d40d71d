"""`documentation.yml`: what to gather, and where to write it."""

import re
from pathlib import Path
from typing import Annotated, Literal, get_args
from urllib.parse import unquote, urlsplit

from flow_assets.common.errors import BuildError
from flow_assets.documentation.pages import CATEGORIES
from loader.errors import Location, located
from loader.jobs import compiled
from loader.models import Mark, Model
from loader.reading import Reader
from loader.scope import Scope
from loader.yaml_reader import Node, read_yaml

FILE_NAME = "documentation.yml"
CollectorKind = Literal["relations", "mappings", "targets", "lineage", "checks"]
TEMPLATES = ("html", "html+css", "text")


class Collector(Model):
    """One thing to gather."""

    kind: CollectorKind
    """`lineage` and `checks` add to the pages of the relations, mappings and targets that are collected."""


class Generator(Model):
    """One output. Its patterns are regular expressions for the whole of `name` or `project/name`.

    Lineage leads through whatever is excluded.
    """

    kind: Literal["file"]
    location: Annotated[str, Mark.PATH]
    """A local folder that is empty, holds an earlier site, or holds only Flowman's `project.html`, `project.css` and
    `project.txt`. Of a site, only the files that `.flow-assets-documentation.json` lists are replaced. Any other
    folder, or another file that a page would overwrite, is an error."""
    template: str = "html"
    """`html` (pages that each hold their style), `html+css` (pages and one style sheet) or `text`. A folder of
    Flowman templates gives `html`, and a warning."""
    include_relations: list[str] = [".*"]
    """The relations that get a page."""
    exclude_relations: list[str] = []
    """The relations that get no page."""
    include_mappings: list[str] = [".*"]
    """The mappings that get a page."""
    exclude_mappings: list[str] = []
    """The mappings that get no page."""
    include_targets: list[str] = [".*"]
    """The targets that get a page."""
    exclude_targets: list[str] = []
    """The targets that get no page."""

    def validate_definition(self) -> None:
        if self.template not in TEMPLATES and not self.names_own_templates:
            raise self.error(f"there is no template '{self.template}'", f"Use one of {', '.join(TEMPLATES)}.")
        if not self.location.strip():
            raise self.error("'location' is empty", "Name a folder for the documentation.")
        for category in CATEGORIES:
            for patterns in self._patterns(category):
                list(map(compiled, patterns))

    @property
    def names_own_templates(self) -> bool:
        return self.template not in TEMPLATES and ("/" in self.template or Path(self.template).is_dir())

    def _patterns(self, category: str) -> tuple[list[str], list[str]]:
        return getattr(self, f"include_{category}s"), getattr(self, f"exclude_{category}s")

    def shows(self, entity: tuple[str, str]) -> bool:
        category, name = entity
        names = (name.rpartition("/")[2], name if "/" in name else f"{self.scope.project.name}/{name}")
        included, excluded = (
            any(re.fullmatch(pattern, name) for pattern in patterns for name in names)
            for patterns in self._patterns(category)
        )
        return included and not excluded

    @property
    def folder(self) -> Path:
        location = self.location.strip()
        if (scheme := urlsplit(location).scheme) not in ("", "file"):
            raise BuildError(f"cannot write documentation to '{location}'", hint="Name a local folder, and upload it.")
        path = Path(unquote(location.removeprefix("file:").removeprefix("//")) if scheme else location).absolute()
        return Path(self.scope.uri(f"file://{path}"))


class DocumentationSettings(Model):
    """What the [documentation](../../guides/document-a-project.md) holds, and where it goes."""

    collectors: list[Collector] = []
    """What to gather."""
    generators: list[Generator] = []
    """Where to write it."""


def project_settings(scope: Scope) -> DocumentationSettings:
    """Reads the project's `documentation.yml`. Without that file, everything is written as HTML into its folder."""
    file = scope.project.basedir / FILE_NAME
    reader = Reader(scope.project.kinds, scope)
    if file.exists():
        return reader.model(DocumentationSettings, read_yaml(file, may_be_empty=True))
    at = Location(str(scope.project.file), 1)

    def node(**entries: str) -> Node:
        return Node({key: Node(value, at) for key, value in entries.items()}, at)

    defaults = {
        "collectors": Node([node(kind=kind) for kind in get_args(CollectorKind)], at),
        "generators": node(kind="file", location="${project.basedir}/generated-documentation"),
    }
    with located(at):
        return reader.model(DocumentationSettings, Node(defaults, at))
