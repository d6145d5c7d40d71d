"""Turns YAML nodes into models, guided by the models' annotations."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

from pydantic import ValidationError

from loader.arguments import render_path
from loader.errors import FlowAssetsError, ProjectError, collected, located, raise_all, suggest
from loader.kinds import Entity, Kinds
from loader.models import AlsoSpelled, Choice, Mark, Model, Origin, yaml_key
from loader.secrets import is_secret_name, remember_if_secret
from loader.sql_arguments import spark_dialect, with_arguments_as_text
from loader.sql_dialects import dialect_of
from loader.templating import is_template
from loader.templating.unknown import is_unknown
from loader.yaml_reader import Node

if TYPE_CHECKING:
    from loader.scope import Scope

M = TypeVar("M", bound=Model)
TEMPLATE_PREFIX = "template/"
_SYNONYMS = {"path": "location", "type": "kind", "source": "input", "from": "input", "where": "condition"}
"""What other tools call a key."""
_UNGUARDED = nullcontext()
_SQL_MARKS = (Mark.SPARK_SQL, Mark.DATABASE_SQL, Mark.JDBC_OPTIONS)
_OPTIONS_WITH_SQL = {"query", "dbtable", "preparequery", "sessioninitstatement", "createtableoptions"}


@dataclass(frozen=True)
class Reader:
    """Reads one definition, and reports all of its mistakes together.

    A type with a `from_yaml(node, reader, *type_arguments)` class method reads itself. A field
    of type `Node` stays unread, for a definition that is rendered later.
    """

    kinds: Kinds
    scope: "Scope | None" = None
    entity: str | None = None
    verbatim: bool = False
    is_path: bool = False
    sql: Mark | None = None
    """What kind of SQL the field holds, if any."""
    database_url: Callable[[], str] = str
    keys_only: bool = False
    """Look only for unknown keys and kinds, which needs no variables. Values come back as None."""

    def origin(self, node: Node) -> Origin:
        return Origin(node.location, self.entity, self.scope)

    def text(self, node: Node) -> str:
        text = node.text()
        if self.verbatim or self.scope is None:
            return text
        scope = self.scope
        if self.sql is Mark.SPARK_SQL:
            return with_arguments_as_text(scope.render_marked(text), lambda: spark_dialect(scope.run.top.config))
        if self.sql is Mark.DATABASE_SQL:
            return with_arguments_as_text(scope.render_marked(text), lambda: dialect_of(self.database_url()))
        return render_path(text, scope) if self.is_path else scope.render(text)

    def marked_text(self, node: Node) -> str:
        """Renders a value for other templates, marking the parts that come from job arguments."""
        return node.text() if self.verbatim or self.scope is None else self.scope.render_marked(node.text())

    def read(self, annotation: Any, node: Node) -> Any:
        with located(node.location, self.entity):
            return self._read(annotation, node)

    def _read(self, annotation: Any, node: Node) -> Any:
        if annotation is str:
            return self._read_scalar(str, node)
        outer, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if outer is Node:
            return node
        if outer is Annotated:
            return self.marked(arguments[1:]).read(arguments[0], node)
        if outer in (Union, UnionType):
            return self._read_union(arguments, node)
        if outer is list:
            return list(self._read_all({str(i): (arguments[0], item) for i, item in enumerate(node.items())}).values())
        if outer is dict:
            entries, reader = node.entries(), self.beside(node.entries(), self.scope)
            values = reader._read_all({key: (reader._of_key(key, arguments[1]), entries[key]) for key in entries})
            return {k: remember_if_secret(k, v) if isinstance(v, str) else v for k, v in values.items()}
        if hasattr(outer, "from_yaml"):
            return outer.from_yaml(node, self, *arguments)
        if isinstance(outer, type) and issubclass(outer, Model):
            return self.model(outer, node)
        return self._read_scalar(annotation, node)

    def _read_scalar(self, annotation: Any, node: Node) -> object:
        if self.keys_only and not self.verbatim and is_template(node.text()):
            return None
        return _convert(annotation, self.text(node))

    def marked(self, marks: Any) -> "Reader":
        if not marks:
            return self
        reader = next((replace(self, sql=mark) for mark in _SQL_MARKS if mark in marks), self)
        if Mark.PATH in marks:
            return replace(reader, is_path=True)
        return replace(reader, verbatim=True) if Mark.VERBATIM in marks else reader

    def beside(self, entries: dict[str, Node], scope: "Scope | None") -> "Reader":
        """Returns a reader whose SQL is for the database that the entries name, if they name one."""
        if scope is None or not {"connection", "url"} & entries.keys():
            return self
        return replace(self, database_url=partial(Reader(self.kinds, scope, self.entity)._url_in, entries))

    def _url_in(self, entries: dict[str, Node]) -> str:
        # Both read themselves with a reader.
        from loader.entities import Connection
        from loader.references import Ref

        if "connection" not in entries:
            return self.text(entries["url"])
        connection = self.read(Ref[Connection], entries["connection"])
        return str(getattr(connection and connection.get(), "url", None) or "")

    def _of_key(self, key: str, annotation: Any) -> Any:
        may_be_sql = self.sql is Mark.JDBC_OPTIONS and key.lower() in _OPTIONS_WITH_SQL
        is_sql = may_be_sql and self.database_url().strip().startswith("jdbc:")
        return Annotated[annotation, Mark.DATABASE_SQL] if is_sql else annotation

    def _read_all(self, wanted: dict[str, tuple[Any, Node]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        errors: list[FlowAssetsError] = []
        for key, (annotation, node) in wanted.items():
            with collected(errors), unquoted_if_secret(key, node.value):
                values[key] = self.read(annotation, node)
        raise_all(errors)
        return values

    def _read_union(self, members: tuple[Any, ...], node: Node) -> Any:
        if node.value is None and NoneType in members:
            return None
        candidates = [member for member in members if member is not NoneType]
        return self.read(next((m for m in candidates if _shape(m) is type(node.value)), candidates[0]), node)

    def model(self, base: type[M], node: Node, **given: object) -> M:
        """Read `node` as `base`, or as the kind of `base` that it names. `given` overrides fields."""
        with located(node.location, self.entity):
            if base.shorthand and isinstance(node.value, str):
                node = replace(node, value={base.shorthand: node})
            model: type[Model] = base
            entries = node.entries()
            if issubclass(base, Entity):
                if "kind" in entries and str(entries["kind"].value).startswith(TEMPLATE_PREFIX):
                    return cast(M, None if self.keys_only else self._instance(base, node, given))
                model = self._kind_of(base, node)
                entries = {key: value for key, value in entries.items() if key != "kind"}
                given["kind"] = model.spellings()[0]
            values = self.beside(entries, self.scope).fields(model, entries) | given
            return cast(M, None if self.keys_only else self._construct(model, values, node))

    def _instance(self, base: type[Entity], node: Node, given: dict[str, object]) -> Entity:
        # Templates are read by a reader themselves.
        from loader.templates import instantiate

        return instantiate(base, node, self, given)

    def _kind_of(self, base: type[Entity], node: Node) -> type[Entity]:
        kind = node.entries().get("kind")
        if kind is None and base.default_kind is None:
            raise ProjectError(f"the {base.category} has no 'kind'", hint=suggest("", self.kinds.of(base.category)))
        with located((kind or node).location):
            # Flowman takes a connection of an unknown kind, such as `mysql`, for a database.
            is_database = base.category == "connection" and "url" in node.entries()
            if kind is None or (is_database and kind.text() not in self.kinds.of(base.category)):
                return self.kinds.find(base.category, str(base.default_kind))
            return self.kinds.find(base.category, "null" if kind.value is None else kind.text())

    def fields(self, model: type[Model], entries: dict[str, Node]) -> dict[str, Any]:
        """The values of some of a model's keys, by field name."""
        names, declared, values = field_names(model), model.model_fields, {}
        errors: list[FlowAssetsError] = []
        for key, node in entries.items():
            with collected(errors):
                if key not in names:
                    meant = _SYNONYMS[key] if _SYNONYMS.get(key) in names else key
                    raise self.origin(node).error(f"unknown key '{key}'", suggest(meant, names))
                field = declared[names[key]]
                with unquoted_if_secret(key, node.value):
                    value = None if node.value is None else self.marked(field.metadata).read(field.annotation, node)
                if type(value) is str and field.default is None:
                    value = value.strip() or None
                if value is not None:
                    values[names[key]] = remember_if_secret(key, value) if type(value) is str else value
        raise_all(errors)
        return values

    def _construct(self, model: type[Model], values: dict[str, Any], node: Node) -> Model:
        try:
            instance = model(**values)
        except ValidationError as invalid:
            errors = []
            for problem in invalid.errors():
                key = yaml_key(str(problem["loc"][0])) if problem["loc"] else ""
                message = f"'{key}' is missing" if problem["type"] == "missing" else f"{key}: {problem['msg']}"
                errors.append(self.origin(node.entries().get(key, node)).error(message))
            raise_all(errors)
        instance._origin = self.origin(node)
        instance.validate_definition()
        return instance.resolved() if isinstance(instance, Entity) else instance


def unquoted_if_secret(name: str, template: object) -> AbstractContextManager[None]:
    """Keeps a template error from quoting a password that happens to hold a `$` or `#`."""
    is_at_risk = is_secret_name(name) and isinstance(template, str) and is_template(template) and template[0] != "$"
    return _unquoted(name) if is_at_risk else _UNGUARDED


@contextmanager
def _unquoted(name: str) -> Iterator[None]:
    try:
        yield
    except ProjectError as error:
        hint = "Write it as #[[...]]#, or take it from the environment with $System.getenv."
        problem = f"'{name}' holds a $ or #, and is no valid template"
        raise ProjectError(problem, location=error.location, entity=error.entity, hint=hint) from None


@cache
def field_names(model: type[Model]) -> dict[str, str]:
    """The field behind each YAML key."""
    return {
        key: name
        for name, field in model.model_fields.items()
        for key in [yaml_key(name), *(mark.key for mark in field.metadata if isinstance(mark, AlsoSpelled))]
    }


def _shape(annotation: Any) -> type:
    outer = get_origin(annotation) or annotation
    if outer in (list, dict):
        return cast(type, outer)
    return dict if isinstance(outer, type) and issubclass(outer, Model) else str


def _convert(annotation: Any, text: str) -> object:
    if annotation is str:
        return text
    if text.strip() == "":
        return None
    # While the graph is drawn, a value that hangs on a job parameter only has to be well-formed.
    unknown = is_unknown(text)
    if get_origin(annotation) is Literal:
        if not unknown and text not in get_args(annotation):
            raise ProjectError(f"'{text}' is not allowed here", hint=suggest(text, get_args(annotation)))
        return get_args(annotation)[0] if unknown else text
    if issubclass(annotation, Choice):
        return next(iter(annotation)) if unknown else annotation.parse(text)
    if annotation is bool:
        if not unknown and text.strip().lower() not in ("true", "false"):
            raise ProjectError(f"'{text}' is neither true nor false")
        return text.strip().lower() == "true"
    if annotation not in (int, float):
        return text
    try:
        return annotation(1 if unknown else text)
    except ValueError:
        raise ProjectError(f"'{text}' is not {'an integer' if annotation is int else 'a number'}") from None
