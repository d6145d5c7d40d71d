"""JSON Schemas of a project's files. They follow the rules of `loader.reading`."""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from flow_assets.documentation.reference.keys import (
    Category,
    Either,
    Many,
    SelfReading,
    Shape,
    YamlKey,
    docstring_of,
    keys_of,
    models_of,
    shape_of,
    summary_of,
)
from flow_assets.documentation.settings import FILE_NAME, DocumentationSettings
from flow_assets.kinds.registry import known_kinds
from loader import templates
from loader.imports import project_file_at
from loader.kinds import Entity, Kinds
from loader.models import Choice, Model
from loader.modules import Module
from loader.namespace import Namespace
from loader.project import ProjectFileContent
from loader.reading import TEMPLATE_PREFIX
from loader.settings import Settings
from loader.yaml_reader import read_yaml

log = logging.getLogger(__name__)
Json = dict[str, Any]

FILES: dict[str, type[Model]] = {
    "module": Module,
    "project": ProjectFileContent,
    "assets": Settings,
    "documentation": DocumentationSettings,
    "default-namespace": Namespace,
}
SCHEMA_FOLDER = ".schemas"
_NULL: Json = {"type": "null"}
# A template may render to anything, and blank text counts as no value.
_TEMPLATE = r"[$#]|^\s*$"
_PLAIN: dict[object, tuple[str, str]] = {
    bool: ("boolean", "[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]"),
    int: ("integer", r"[-+]?\d[\d_]*"),
    float: ("number", r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([Ee][-+]?\d+)?"),
}


def json_schema(file: str, kinds: Kinds | None = None) -> Json:
    """The schema of one of `FILES`, in draft 7, which editors know best."""
    builder = _Builder(kinds or known_kinds())
    root = builder.of(FILES[file])
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"flow-assets {file} file",
        "anyOf": [root, _NULL],
        "definitions": builder.definitions,
    }


def schema_text(file: str) -> str:
    return json.dumps(json_schema(file), indent=1) + "\n"


def write_editor_schemas(folder: Path) -> None:
    """Write the schemas into a project's folder, and name them in its settings for VS Code."""
    (folder / SCHEMA_FOLDER).mkdir(parents=True, exist_ok=True)
    for file in FILES:
        (folder / SCHEMA_FOLDER / f"{file}.json").write_text(schema_text(file), encoding="utf-8")
    patterns = {file: [f"/{file}.yml"] for file in FILES} | {"module": _module_patterns(folder)}
    wiring = {f"./{SCHEMA_FOLDER}/{file}.json": globs for file, globs in patterns.items()}
    path = folder / ".vscode" / "settings.json"
    try:
        settings = json.loads(path.read_bytes()) if path.exists() else {}
        settings["yaml.schemas"] = settings.get("yaml.schemas", {}) | wiring
    except (ValueError, TypeError, AttributeError):
        # Writing it back would lose its comments.
        log.warning('%s is not plain JSON, so it is left as it is. Add "yaml.schemas": %s', path, json.dumps(wiring))
        return
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _module_patterns(folder: Path) -> list[str]:
    project = project_file_at(folder)
    if project is None or (modules := read_yaml(project).entries().get("modules")) is None:
        return ["/*/*.yml"]
    patterns = []
    for name in (os.path.normpath(node.text()) for node in modules.items()):
        if name == ".":
            others = {project.name, "assets.yml", FILE_NAME}
            patterns += [f"/{file.name}" for file in sorted(folder.glob("*.y*ml")) if file.name not in others]
        else:
            patterns += [f"/{name}"] if name.endswith((".yml", ".yaml")) else [f"/{name}/*.yml", f"/{name}/*.yaml"]
    return patterns


class _Builder:
    def __init__(self, kinds: Kinds) -> None:
        self.kinds = kinds
        self.definitions: dict[str, Json] = {}
        self._names: dict[object, str] = {}

    def of(self, shape: Shape) -> Json:
        match shape:
            case Many(item, named=True):
                return {"type": ["object", "null"], "additionalProperties": self.of(item)}
            case Many(item):
                return {"if": {"type": ["array", "null"]}, "then": {"items": self.of(item)}, "else": self.of(item)}
            case Either(members, nullable):
                return _any_of(*map(self.of, members), *[_NULL] * nullable)
            case SelfReading(_, written_as):
                return self.of(written_as)
        if shape is object:
            return {}
        origin: object = get_origin(shape)
        if origin is Literal:
            return _any_of({"enum": list(get_args(shape))}, {"type": "string", "pattern": _TEMPLATE})
        if shape not in self._names:
            # Named before it is built, since a model may hold itself.
            name = self._names[shape] = self._free_name(shape)
            self.definitions[name] = self._define(shape)
        return {"$ref": f"#/definitions/{self._names[shape]}"}

    def _free_name(self, shape: Shape) -> str:
        name = re.sub(r"\W", "_", shape.name if isinstance(shape, Category) else shape.__name__.lstrip("_"))
        while name in self._names.values():
            name += "_"
        return name

    def _define(self, shape: Shape) -> Json:
        if isinstance(shape, Category):
            return self._category(shape.name)
        if issubclass(shape, Model):
            return self._model(shape)
        if issubclass(shape, Choice):
            words = "|".join(map(_loosely, [*shape, *shape.synonyms()]))
            return _any_of({"enum": [member.value for member in shape]}, _text(words))
        if shape in _PLAIN:
            return _any_of({"type": _PLAIN[shape][0]}, _text(_PLAIN[shape][1]))
        return {"type": ["string", "number", "boolean"]}

    def _category(self, category: str) -> Json:
        models = models_of(self.kinds, category)
        if not models:
            return {}
        names = [{"enum": _kind_words(model), "description": summary_of(model)} for model in models]
        # The template gives the rest, and its parameters are keys of its own choosing.
        templated = [{"type": "string", "pattern": f"^{TEMPLATE_PREFIX}."}] * (category in get_args(templates.Category))
        cases = []
        for model in models:
            chosen: Json = {"properties": {"kind": {"enum": _kind_words(model)}}}
            if model.default_kind not in model.spellings():
                chosen["required"] = ["kind"]
            cases.append({"if": chosen, "then": self.of(model)})
        schema = {"type": "object", "properties": {"kind": {"anyOf": names + templated}}, "allOf": cases}
        return schema if models[0].default_kind else schema | {"required": ["kind"]}

    def _model(self, model: type[Model]) -> Json:
        keys = keys_of(model)
        properties: Json = {"kind": {}} if issubclass(model, Entity) else {}
        properties |= {spelling: self._key(key) for key in keys for spelling in key.spellings}
        required = [key for key in keys if key.field.is_required()]
        schema: Json = {
            "type": "object" if required else ["object", "null"],
            "properties": properties,
            "additionalProperties": False,
        }
        rules = [_any_of(*({"required": [name]} for name in key.spellings)) for key in required]
        for key in (key for key in keys if shape_of(key.annotation) == Category("kind")):
            for category in get_args(model.model_fields["kind"].annotation):
                then = {"properties": {key.name: self.of(Category(category))}}
                rules.append({"if": {"properties": {"kind": {"const": category}}}, "then": then})
        if rules:
            schema["allOf"] = rules
        if model.shorthand:
            schema = _any_of(schema, self.of(str))
        return schema | _described(docstring_of(model))

    def _key(self, key: YamlKey) -> Json:
        schema = self.of(shape_of(key.annotation))
        # Draft 7 ignores whatever stands beside a `$ref`.
        schema = {"allOf": [schema]} if key.field.is_required() else _any_of(schema, _NULL)
        return schema | _described(key.description)


def _kind_words(model: type[Entity]) -> list[str | None]:
    """Lists a kind's spellings, with None for `null`, which YAML does not read as text."""
    return [*model.spellings(), *[None] * ("null" in model.spellings())]


def _any_of(*schemas: Json) -> Json:
    flat = [member for schema in schemas for member in (schema["anyOf"] if list(schema) == ["anyOf"] else [schema])]
    distinct = [schema for index, schema in enumerate(flat) if schema not in flat[:index]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _text(pattern: str) -> Json:
    return {"type": "string", "pattern": rf"^\s*({pattern})\s*$|{_TEMPLATE}"}


def _loosely(word: str) -> str:
    """Builds a pattern for the word in any case and with any underscores, since JSON Schema has no flags."""
    letters = word.replace("_", "")
    return "_*".join(f"[{c.upper()}{c.lower()}]" if c.isalpha() else c if c.isalnum() else f"[{c}]" for c in letters)


def _described(text: str) -> Json:
    return {"description": text, "markdownDescription": text} if text else {}
