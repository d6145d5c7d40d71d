"""A project under one set of variables: renders templates, and entities on first use."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import count
from typing import TYPE_CHECKING, Any

from loader import entities
from loader.assignments import Assignment, by_name
from loader.errors import FlowAssetsError, ProjectError, Undecided, located
from loader.jobs import Arguments, Job
from loader.kinds import Entity
from loader.limits import TEMPLATE_USES, VARIABLE_CHAIN, Resolver, followed
from loader.models import walk
from loader.reading import Reader, unquoted_if_secret
from loader.resources import normalize_uri
from loader.secrets import remember_if_secret
from loader.template_objects import describe_run
from loader.templating import TextValue, Undefined, render, render_marked
from loader.templating.marks import Marked
from loader.templating.objects import PREDEFINED
from loader.templating.unknown import is_unknown, readable
from loader.yaml_reader import Node

if TYPE_CHECKING:
    from loader.project import Project
    from loader.run import Run

CATEGORIES: dict[str, type[Entity]] = {
    "relation": entities.Relation,
    "mapping": entities.Mapping,
    "target": entities.Target,
    "connection": entities.Connection,
}


@dataclass(eq=False, repr=False)
class Scope:
    """`variables` are templates. `arguments` outrank them, and are data: they are never rendered.

    A template or a unit has a scope of its own. What it names is still rendered in its project's
    scope, so `entity` gives the same from both.
    """

    project: "Project"
    run: "Run"
    variables: dict[str, Assignment]
    arguments: Arguments
    passed: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    """The arguments that an import passes."""
    private: Mapping[str, Callable[[], Entity]] = field(default_factory=dict)
    """The mappings of the enclosing units."""
    outer: "Scope | None" = None
    expanding: tuple[str, ...] = ()
    """The labels of the templates that this lies in."""
    uses: Iterator[int] | None = None
    """Counts the templates that are used inside the outermost of them."""

    def __post_init__(self) -> None:
        self._values: Resolver[TextValue] = Resolver("variable", VARIABLE_CHAIN)

    @property
    def job(self) -> Job | None:
        return self.run.job

    @property
    def force(self) -> bool:
        return self.run.force

    @property
    def dry_run(self) -> bool:
        return self.run.dry_run

    def render(self, template: str) -> str:
        return render(template, self)

    def render_marked(self, template: str) -> str:
        return render_marked(template, self)

    def uri(self, location: str) -> str:
        """The one spelling of a place that holds data. Every kind's paths go through here."""
        uri = normalize_uri(location.strip(), self.run.top.config.get("spark.hadoop.fs.defaultFS"))
        if "\0" in uri:
            raise ProjectError(f"{location!r} holds a NUL character")
        if uri == "s3://" or uri.startswith("s3:///"):
            raise ProjectError(f"'{location}' names no bucket", hint="Write it like s3://bucket/folder.")
        for move in self.run.places:
            uri = move(uri)
        return uri

    def with_values(self, values: Mapping[str, object]) -> "Scope":
        """Returns a scope with more arguments, which also apply to every entity that it renders."""
        run = replace(self.run, arguments={**self.run.arguments, **values})
        return replace(self, run=run, arguments={**self.arguments, **values})

    def with_variables(self, assignments: Iterable[Assignment]) -> "Scope":
        """Returns a scope with more variables, which rank like a job's `environment`."""
        return self._in_run(environment=(*self.run.environment, *assignments))

    def with_definitions(self, definitions: Mapping[str, Mapping[str, Node]]) -> "Scope":
        """Returns a scope in which these definitions, by category and name, replace or add to the project's."""
        qualified = self.project.qualified
        added = {(category, qualified(n)): node for category, named in definitions.items() for n, node in named.items()}
        return self._in_run(overrides={**self.run.overrides, **added})

    def with_places(self, move: Callable[[str], str]) -> "Scope":
        """Returns a scope that passes every data path through `move`."""
        return self._in_run(places=(*self.run.places, move))

    def unforced(self) -> "Scope":
        return self._in_run(force=False) if self.force else self

    def _in_run(self, **changes: Any) -> "Scope":
        return replace(self.run, **changes).scope(self.project)

    def nested(self, variables: Iterable[Assignment] = (), values: Mapping[str, object] | None = None) -> "Scope":
        """Returns an inner scope whose `variables` and `values` outrank all others."""
        own = by_name(variables)
        # The project wrote these, so only what is marked in them comes from a job's arguments.
        given = {name: Marked.of(value) if isinstance(value, str) else value for name, value in (values or {}).items()}
        return replace(
            self,
            variables=self.variables | own,
            arguments={name: value for name, value in self.arguments.items() if name not in own} | given,
            passed={name: value for name, value in self.passed.items() if name not in own},
            outer=self,
        )

    def inside(self, label: str) -> "Scope":
        """Returns the scope for a template's body. Raises if the template uses itself."""
        expanding, uses = followed("template", self.expanding, label), self.uses or count()
        TEMPLATE_USES.check(next(uses), expanding[0])
        return replace(self, expanding=expanding, uses=uses)

    def with_private(self, mappings: Mapping[str, Node], unit: str) -> "Scope":
        """Returns a scope in which a unit's mappings shadow the project's."""
        inner = replace(self)
        own = {name: cache(partial(inner._read, "mapping", f"{unit}:{name}", node)) for name, node in mappings.items()}
        inner.private = {**self.private, **own}
        return inner

    def defines(self, name: str) -> bool:
        return name in self.arguments or name in self.passed or name in self.variables

    def lookup(self, name: str) -> object:
        if name in self.arguments:
            value = self.arguments[name]
            return TextValue.of(value, (self.job or Job()).source(name, value)) if isinstance(value, str) else value
        if name in self.passed:
            return TextValue.of(value) if isinstance(value := self.passed[name](), str) else value
        if self.outer and self._values.path[-1:] == (name,) and self.outer.defines(name):
            # `year=$year` in a template's `environment` hands the value on.
            return self.outer.lookup(name)
        if name in self.variables:
            return self._values.get(name, partial(self._variable, self.variables[name]))
        if name in PREDEFINED:
            return PREDEFINED[name]
        described = self._described
        if name in described:
            return described[name]
        if self.job and name in self.job.parameters:
            hint = f"Pass {name}=... to the job, or in Dagster set it under 'parameters' in the run config."
            raise ProjectError(f"the parameter '{name}' of {self.job.label} has no value", hint=hint)
        raise Undefined(name, [*self.arguments, *self.passed, *self.variables, *described, *PREDEFINED])

    @cached_property
    def _described(self) -> dict[str, object]:
        return describe_run(self.project, self.run)

    def _variable(self, variable: Assignment) -> TextValue:
        name, template = variable.name, variable.template
        with located(variable.location, f"variable '{name}'"), unquoted_if_secret(name, template):
            return TextValue.of(remember_if_secret(name, self.render_marked(template)))

    def entity(self, category: str, reference: str) -> Any:
        """The entity that `[project/]name` stands for, rendered. One of an import is named `project/name`."""
        if category == "mapping" and reference in self.private:
            return self.private[reference]()
        name = self.project.qualified(_decided(category, reference))
        if (category, name) not in self.run.overrides:
            return self.original(category, reference)
        if (key := (category, name, True)) not in self.run.entities:
            self.run.entities[key] = self.run.scope(self.run.top)._read(category, name, self.run.overrides[key[:2]])
        return self.run.entities[key]

    def parts_of_all(self, *categories: str) -> Iterator[object]:
        """Walks every definition of the categories. One that these variables do not render is another job's."""
        for category in categories:
            for name in self.project.definitions[category]:
                with suppress(FlowAssetsError):
                    yield from walk(self.entity(category, name))

    def original(self, category: str, reference: str) -> Any:
        """The project's own entity, whatever overrides it."""
        owner, name = self.project.owner_of(_decided(category, reference))
        if (key := (category, owner.qualified(name), False)) not in self.run.entities:
            self.run.entities[key] = self.run.scope(owner)._read(category, key[1], owner.definition(category, name))
        return self.run.entities[key]

    def copy_of(self, category: str, reference: str, variables: Iterable[Assignment], name: str) -> Any:
        """The project's own entity rendered afresh, under another name and with other variables."""
        owner, bare = self.project.owner_of(_decided(category, reference))
        original = owner.qualified(bare)
        added = self.run.overrides.get((category, original)) if bare not in owner.definitions[category] else None
        node = added or owner.definition(category, bare)
        if owner is self.project:
            scope = self.nested(variables)
        else:
            # The variables were written here, and mean what they mean here.
            here = self.nested(variables := list(variables))
            values = {entry.name: here.lookup(entry.name) for entry in variables}
            scope = replace(self.run.scope(owner), expanding=self.expanding, uses=self.uses).nested(values=values)
        return scope.inside(original)._read(category, name, node)

    def _read(self, category: str, name: str, node: Node) -> Entity:
        reader = Reader(self.project.kinds, self, f"{category} '{name}'" if name else None)
        return reader.model(CATEGORIES[category], node, name=name)

    def targets(self) -> dict[str, entities.Target]:
        """The job's targets, in list order."""
        assert self.job is not None
        targets = {}
        for name, location in self.job.targets.items():
            with located(location, self.job.label):
                targets[name] = self.run.scope(self.run.top).entity("target", name)
        return targets


def _decided(category: str, reference: str) -> str:
    if is_unknown(reference):
        raise Undecided(f"the name of the {category} '{readable(reference)}'")
    return reference
