"""A project's `imports`: where another project is, and the job and arguments that it is seen with."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from loader.errors import ProjectError, collected, located, suggest
from loader.jobs import Job
from loader.models import Model, ReadAs
from loader.reading import Reader
from loader.templating.unknown import is_unknown
from loader.text_files import local_path, scheme_of
from loader.yaml_reader import Node, read_yaml

if TYPE_CHECKING:
    from loader.project import Project
    from loader.scope import Scope

PROJECT_FILES = ("project.yml", "project.yaml")


class Import(Model):
    project: str
    """The other project's name."""
    location: Annotated[Node | None, ReadAs(str)] = None
    """Its folder or file, from this project's folder. Without it, the namespace's `store` is asked."""
    job: Annotated[Node | None, ReadAs(str)] = None
    """The job whose arguments and variables hold in the other project. By default `main`, if there is one."""
    arguments: Annotated[dict[str, Node], ReadAs(str)] = {}
    """Values for that job's parameters."""

    @property
    def label(self) -> str:
        return f"import '{self.project}'"

    def find(self, importer: "Scope") -> Path:
        """The project's file."""
        if path := _local_path(self.location, importer, importer.project.basedir):
            if file := project_file_at(path):
                return file
            raise ProjectError(f"there is no project at {path}", hint="Name the folder that holds project.yml.")
        store = importer.project.namespace.store
        if not (store and store.kind == "file" and (folder := _local_path(store.location, importer, Path.cwd()))):
            raise ProjectError("'location' is missing", hint="Give it, or give the namespace a 'store' of kind 'file'.")
        stored = _stored_projects(folder)
        if self.project not in stored:
            raise ProjectError(f"there is no such project in the store {folder}", hint=suggest(self.project, stored))
        return stored[self.project]

    def job_in(self, imported: "Project", importer: "Scope") -> Job:
        with located(self.origin.location, self.label):
            name = self._reader(importer).read(str, self.job).strip() if self.job else ""
            job = imported.job(name or "main") if name or "main" in imported.definitions["job"] else Job()
        for key, node in self.arguments.items():
            if key not in job.parameters:
                problem = f"{job.label} has no parameter '{key}'" if job.name else f"there is no job to take '{key}'"
                hint = suggest(key, job.parameters)
                raise ProjectError(problem, location=node.location, entity=self.label, hint=hint)
        return job

    def arguments_for(self, job: Job, importer: "Scope") -> dict[str, Callable[[], object]]:
        """Returns the arguments as lazy values, since one may need a variable that only some jobs have."""

        def given(name: str) -> object:
            with located(self.arguments[name].location, self.label):
                text = self._reader(importer).marked_text(self.arguments[name])
                return text if is_unknown(text) else job.parse_arguments({name: text})[name]

        defaults = job.defaults()
        return {
            name: partial(given if name in self.arguments else defaults.get, name)
            for name in defaults.keys() | self.arguments.keys()
        }

    def _reader(self, importer: "Scope") -> Reader:
        return Reader(importer.project.kinds, importer, self.label)


def project_file_at(path: Path) -> Path | None:
    return next((file for file in (path, *(path / name for name in PROJECT_FILES)) if os.path.isfile(file)), None)


def _local_path(node: Node | None, scope: "Scope", base: Path) -> Path | None:
    if node is None or not (text := Reader(scope.project.kinds, scope).read(str, node).strip()):
        return None
    if (path := local_path(text)) is None:
        message = f"cannot import from '{text}': the URL scheme '{scheme_of(text)}' is not supported here"
        raise ProjectError(message, location=node.location, hint="Copy the project to a local folder.")
    return (base / path).resolve() if os.path.exists(base / path) else base / path


def _stored_projects(store: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in sorted(file for name in PROJECT_FILES for file in store.glob(f"*/{name}")):
        # A broken neighbour is no reason to stop.
        with collected([]):
            if name := read_yaml(file).entries().get("name"):
                found.setdefault(name.text(), file)
    return found
