"""What `inspect` and `info` print: YAML, with the secrets masked."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import yaml

from flow_assets.kinds.inline_records import Records
from flow_assets.testing.definition import Test
from loader.assignments import Assignment
from loader.entities import Read, mappings_named_in
from loader.errors import FlowAssetsError, Unconfigured
from loader.field_types import FieldType
from loader.jobs import Job
from loader.kinds import Entity
from loader.models import Model, Value, yaml_key
from loader.phases import Phase
from loader.project import Project
from loader.references import Ref
from loader.scope import Scope
from loader.secrets import MASK, is_secret_name, redact, remember
from loader.sql import Sql
from loader.templating import to_text
from loader.yaml_reader import Node

Details = dict[str, object]
_ALSO_SECRET = re.compile(r"(?i)(?<![a-z])(pass|pwd|sas|authorization)$")
_HARMLESS = re.compile(r"(?i)true|false|-?\d+(\.\d+)?")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(details: Details) -> str:
    # The first pass learns of the secrets, which may also be part of values that come before them.
    _plain(details)
    filled = {key: value for key, value in _plain(details).items() if value not in (None, "", [], {})}
    return yaml.dump(filled, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000).rstrip("\n")


def _looks_secret(name: str) -> bool:
    """Matches more names than `is_secret_name`, including Azure keys, which end in the account's name."""
    starts = [name[: match.start()] for match in re.finditer(r"[._-]|$", name)]
    return any(is_secret_name(start) or _ALSO_SECRET.search(start) for start in starts)


def _entry(name: str, value: object) -> object:
    if not _looks_secret(name) or isinstance(value, Model | Ref | Sql | FieldType):
        return _plain(value)
    # Such as token_count=3.
    if _HARMLESS.fullmatch(str(value)) and not (is_secret_name(name) or _ALSO_SECRET.search(name)):
        return _plain(value)
    if isinstance(value, str) and value.lower() not in ("true", "false", name.lower()):
        remember(value)
    return MASK


def _given(model: Model) -> Details:
    return {yaml_key(name): getattr(model, name) for name in type(model).model_fields if name in model.model_fields_set}


def _plain(value: object) -> Any:
    match value:
        case None | bool() | int() | float():
            return value
        case Ref():
            return _plain(value.inline or value.text)
        case Node():
            return _plain(value.value)
        case Assignment():
            return f"{value.name}={_entry(value.name, value.template)}"
        case Records():
            rows = [{key: cell.text for key, cell in record.cells.items()} for record in value.records]
            return _plain([list(row.values()) if 0 in row else row for row in rows])
        case Model():
            return _plain(_given(value))
        case Mapping():
            return {str(key): _entry(str(key), item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case Value() if type(value).__str__ is object.__str__:
            return _plain(value.text if hasattr(value, "text") else value.fingerprint())
    return redact(str(value))


def _names(entities: Iterable[Entity]) -> list[str]:
    return list(dict.fromkeys(entity.name or f"({entity.kind}, written in place)" for entity in entities))


def _places(reads: Iterable[Read]) -> list[str]:
    return list(dict.fromkeys(str(resource) for read in reads for resource in read.resources()))


def entity_details(entity: Any) -> Details:
    """What a relation, mapping or target is connected to, and its definition as it is rendered."""
    try:
        facts = _links_of(entity)
    except Unconfigured as error:
        facts = {"not configured": f"{error.entity}: {error.message}"}
    definition = {key: value for key, value in _given(entity).items() if key not in ("name", "kind")}
    head = {"name": entity.name, "kind": entity.kind, "defined at": entity.origin.location}
    return {**head, **facts, "definition": definition}


def _links_of(entity: Any) -> Details:
    if entity.category == "relation":
        return {"places": _places([Read(entity, {})])}
    if entity.category == "mapping":
        inputs = (ref.text or f"({ref.get().kind}, written in place)" for ref in entity.inputs())
        return {
            "inputs": list(dict.fromkeys(inputs)),
            "relations": _names(read.relation for read in entity.own_reads()),
            "outputs": entity.outputs(),
        }
    return {
        "phases": [phase for phase in Phase if phase in entity.phases()],
        "mappings": _names(ref.get() for ref in mappings_named_in(entity)),
        "requires": list(dict.fromkeys(map(str, entity.requires()))),
        "provides": list(map(str, entity.provides())),
    }


def _kinds(nodes: Iterable[Node]) -> list[object]:
    """Lists only the kinds of hooks or sinks, since their URLs often hold secrets."""
    return [node.entries().get("kind") for node in nodes]


def job_details(job: Job) -> Details:
    parameters = [
        {"name": name, "type": p.type, **_plain(p)} | ({"default": MASK} if p.default and _looks_secret(name) else {})
        for name, p in job.parameters.items()
    ]
    return {
        "name": job.name,
        "defined at": job.location,
        "description": job.description,
        "parameters": parameters,
        "environment": {entry.name: entry.template for entry in job.environment},
        "targets": list(job.targets),
        "executions": job.executions,
        "hooks": _kinds(job.hooks),
    }


def details_of_test(test: Test) -> Details:
    learn_secrets(test.scope())
    return {
        "name": test.name,
        "defined at": test.location,
        "description": test.description,
        "environment": {entry.name: entry.template for entry in test.environment},
        "targets": list(dict.fromkeys(node.text() for node in test.targets)),
        "fixtures": list(test.fixtures),
        "overrideMappings": list(test.mappings),
        "overrideRelations": list(test.relations),
        "assertions": list(test.assertions),
    }


def _identity(project: Project) -> Details:
    return {"name": project.name, "version": project.version, "description": project.description, "file": project.file}


def project_details(scope: Scope) -> Details:
    project = scope.project
    return {
        **_identity(project),
        "imports": {name: imported.file for name, imported in project.imports.items()},
        "profiles": sorted(project.profiles),
        **_settings(scope),
        **{f"{category}s": sorted(named) for category, named in project.definitions.items()},
    }


def namespace_details(scope: Scope) -> Details:
    namespace = scope.project.namespace
    learn_secrets(scope)
    return {
        "name": namespace.name,
        "environment": {entry.name: entry.template for entry in namespace.environment},
        "config": {entry.name: entry.template for entry in namespace.config},
        "profiles": sorted(namespace.profiles),
        "connections": sorted(namespace.connections),
        "plugins": namespace.plugins,
        "hooks": _kinds(namespace.hooks),
        "metrics": _kinds(namespace.metrics),
    }


def info_details(scope: Scope) -> Details:
    project = scope.project
    return {
        "project": {key: value for key, value in _identity(project).items() if value},
        "namespace": project.namespace.name,
        "active profiles": list(project.overrides.profiles),
        "job": scope.job.name if scope.job else None,
        **_settings(scope),
    }


def _settings(scope: Scope) -> Details:
    learn_secrets(scope)
    return {"environment": variables_of(scope), "config": dict(sorted(scope.project.config.items()))}


def variables_of(scope: Scope) -> dict[str, str]:
    """Renders the variables. One that cannot be rendered is shown as written."""
    values = {}
    for name in sorted({*scope.variables, *scope.arguments}):
        try:
            values[name] = to_text(scope.lookup(name))
        except FlowAssetsError:
            values[name] = scope.variables[name].template
    return values


def learn_secrets(scope: Scope) -> None:
    """Registers the project's secrets for masking, including any variable that is used as a password."""
    for category in ("connection", "relation"):
        for name in scope.project.definitions[category]:
            with suppress(FlowAssetsError):
                _plain(scope.entity(category, name))
    _plain(variables_of(scope))
    with suppress(FlowAssetsError):
        _plain(scope.project.config)
