"""The module key `templates`, and the definitions that use one through `kind: template/NAME`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from loader.errors import FlowAssetsError, ProjectError, collected, located, raise_all, suggest
from loader.kinds import Entity, Metadata
from loader.models import Mark, Model, ReadAs
from loader.reading import TEMPLATE_PREFIX, Reader, field_names
from loader.scalars import Key
from loader.secrets import remember_if_secret
from loader.templating.marks import trimmed
from loader.templating.unknown import is_unknown
from loader.yaml_reader import Node

if TYPE_CHECKING:
    from loader.scope import Scope

Category = Literal["mapping", "relation", "target", "schema", "connection", "dataset", "assertion", "measure"]


class TemplateParameter(Key):
    default: Node | None = None
    """Stays text, whatever the type."""


class Template(Model):
    """A definition with gaps, which each use fills."""

    kind: Annotated[Category, Mark.VERBATIM]
    """What the template makes."""
    parameters: list[TemplateParameter] = []
    """A user of the template gives their values beside `kind`."""
    template: Annotated[Node, ReadAs("kind")]
    """One definition, with its own `kind`. The parameters are variables in it."""
    name: str | None = None
    description: str | None = None
    metadata: Metadata | None = None


def check_template_keys(node: Node, reader: Reader) -> None:
    """Raise for unknown keys and kinds, those of the body too."""
    reader.model(Template, node)
    entries = node.entries()
    for key in ("kind", "template"):
        if key not in entries or entries[key].value is None:
            raise reader.origin(node).error(f"'{key}' is missing")
    reader.model(reader.kinds.base(entries["kind"].text().strip()), entries["template"])


def read_template(scope: "Scope", reference: str) -> tuple[str, Template]:
    """Reads a template, and returns it with its qualified name."""
    owner, name = scope.project.owner_of(reference)
    reader = Reader(owner.kinds, scope.run.scope(owner), f"template '{owner.qualified(name)}'")
    return owner.qualified(name), reader.model(Template, owner.definition("template", name))


def instantiate(base: type[Entity], node: Node, reader: Reader, given: dict[str, object]) -> Entity:
    """The template's body, read with the arguments that stand beside `kind`."""
    assert reader.scope is not None
    entries = dict(node.entries())
    kind = entries.pop("kind")
    with located(kind.location):
        name, template = read_template(reader.scope, kind.text().removeprefix(TEMPLATE_PREFIX))
        if template.kind != base.category:
            raise ProjectError(f"the template '{name}' makes a {template.kind}, not a {base.category}")
    parameters = [parameter.name for parameter in template.parameters]
    others = {key: value for key, value in entries.items() if key not in parameters}
    # Before the arguments, since a misspelt one would be reported as missing.
    _refuse_unknown(others, _common_keys(reader, base.category), name, parameters, reader)
    scope = reader.scope.nested(values=_arguments(template, name, entries, reader)).inside(name)
    body = replace(reader, scope=scope).model(base, template.template, **given)
    _refuse_unknown(others, set(field_names(type(body))), name, parameters, reader)
    return body.overlaid(
        reader.beside(template.template.entries(), scope).fields(type(body), others) | given, node.location
    )


def _common_keys(reader: Reader, category: str) -> set[str]:
    """Returns the keys that describe, check or order an entity without changing its rows."""
    return {
        key
        for model in reader.kinds.of(category).values()
        for key, name in field_names(model).items()
        if {Mark.COSMETIC, Mark.VERIFIES} & {m for m in model.model_fields[name].metadata if isinstance(m, Mark)}
    }


def _refuse_unknown(
    entries: dict[str, Node], allowed: set[str], name: str, parameters: list[str], reader: Reader
) -> None:
    raise_all(
        [
            reader.origin(node).error(f"the template '{name}' has no parameter '{key}'", suggest(key, parameters))
            for key, node in entries.items()
            if key not in allowed
        ]
    )


def _default(node: Node, reader: Reader) -> str:
    with located(node.location, reader.entity):
        return trimmed(reader.marked_text(node))


def _arguments(template: Template, name: str, entries: dict[str, Node], reader: Reader) -> dict[str, object]:
    values: dict[str, object] = {}
    errors: list[FlowAssetsError] = []
    defining = Reader(reader.kinds, template.scope, template.origin.entity)
    for parameter in template.parameters:
        key, node = parameter.name, entries.get(parameter.name)
        with collected(errors), located(node.location if node else None, reader.entity):
            if node is not None and node.value is not None:
                text = remember_if_secret(key, reader.marked_text(node))
                values[key] = text if is_unknown(text) else parameter.parse_exactly(text)
            elif parameter.default and (text := _default(parameter.default, defining)):
                values[key] = remember_if_secret(key, text)
            else:
                raise ProjectError(f"the template '{name}' needs a value for '{key}'", hint="Give it beside 'kind'.")
    raise_all(errors)
    return values
