"""What the machine adds to every project: the namespace file, and `.flowman-env.yml`."""

import os
from pathlib import Path
from typing import Annotated, Literal

from loader.errors import Location
from loader.models import Model, ReadAs
from loader.modules import ConnectedLayer, Layer, Profile
from loader.reading import Reader
from loader.yaml_reader import Node, read_yaml

NAMESPACE_FILE = "default-namespace.yml"
LOCAL_FILE = ".flowman-env.yml"


class ProjectStore(Model):
    """Where an import without a `location` is looked for."""

    kind: Literal["file", "none", "null"] = "none"
    location: Annotated[Node | None, ReadAs(str)] = None
    """A folder with one folder for each project."""

    def validate_definition(self) -> None:
        if self.kind == "file" and self.location is None:
            raise self.error("'location' is missing")


class System(Model):
    plugins: list[str] = []
    """Has no effect."""


class Namespace(ConnectedLayer, System):
    name: str = "default"
    profiles: dict[str, Profile] = {}
    hooks: Annotated[list[Node], ReadAs("hook")] = []
    """They hear of every job."""
    metrics: Annotated[list[Node], ReadAs("sink")] = []
    """The sinks that a job's metrics go to."""
    store: ProjectStore | None = None
    history: Node | None = None
    """Has no effect."""
    catalog: Node | None = None
    """Has no effect."""


def read_namespace(reader: Reader) -> Namespace:
    if folder := _configuration_folder():
        if (folder / "system.yml").is_file():
            reader.model(System, read_yaml(folder / "system.yml", may_be_empty=True))
        if (folder / NAMESPACE_FILE).is_file():
            return reader.model(Namespace, read_yaml(folder / NAMESPACE_FILE))
    nowhere = Location(NAMESPACE_FILE, 1)
    console = Node({"kind": Node("console", nowhere)}, nowhere)
    return reader.model(Namespace, Node({"metrics": console}, nowhere))


def _configuration_folder() -> Path | None:
    if folder := os.environ.get("FLOWMAN_CONF_DIR"):
        return Path(folder).absolute()
    return Path(home, "conf").absolute() if (home := os.environ.get("FLOWMAN_HOME")) else None


def read_local_layer(reader: Reader) -> Layer:
    """Reads `.flowman-env.yml` in the working folder."""
    file = Path(LOCAL_FILE).absolute()
    return reader.model(Layer, read_yaml(file, may_be_empty=True)) if file.is_file() else Layer()
