"""Gathers the pages of a project. What cannot be found out becomes a note on its page."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from flow_assets.core.checks.rules import ColumnDocumentation, Documentation
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping
from flow_assets.core.relations.base import Relation
from flow_assets.core.target import Target
from flow_assets.documentation import checking
from flow_assets.documentation.pages import CATEGORIES, ColumnEntry, EntityPage, Name, Output, Site
from flow_assets.engines.choice import failing_alone
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.types import columns_of
from loader import entities
from loader.entities import Read, Selection, mappings_named_in, reads_of
from loader.errors import FlowAssetsError, Unconfigured, distinct
from loader.field_types import Column
from loader.inspection import copied_by_templates
from loader.models import yaml_key
from loader.phases import Phase
from loader.references import Ref
from loader.resources import ResourceIndex
from loader.scope import Scope
from loader.sql import Sql
from loader.templating import Undefined


def collect(scope: Scope, execution: Execution, collectors: Collection[str]) -> Site:
    """Collects the pages of the whole project, as `scope` renders it."""
    collector = _PageCollector(scope, execution)
    for category in CATEGORIES:
        if f"{category}s" in collectors:
            collector.describe(category, run_checks="checks" in collectors)
    if has_lineage := "lineage" in collectors:
        collector.trace()
    project, job = scope.project, scope.job
    facts = {"job": job.name, **{k: str(scope.arguments.get(k, "")) for k in job.parameters}} if job else {}
    site = Site(project.name, project.version, project.description, _filled(facts), collector.pages, has_lineage)
    return site.only(lambda name: f"{name.category}s" in collectors)


@contextmanager
def _recording_problems(page: EntityPage) -> Iterator[None]:
    try:
        with failing_alone():
            yield
    except Exception as error:
        expected = (Unconfigured, Undefined) if page.is_model else Unconfigured
        causes = distinct([error]) if isinstance(error, FlowAssetsError) else [error]
        page.expects_problems |= all(isinstance(cause, expected) for cause in causes)
        if (message := explain(error).message) not in page.problems:
            page.problems.append(message)


class _PageCollector:
    def __init__(self, scope: Scope, execution: Execution) -> None:
        self.scope, self.execution = scope, execution
        self.pages: dict[Name, EntityPage] = {}
        self.entities: dict[Name, Any] = {}
        models = copied_by_templates(scope.project)
        for category in CATEGORIES:
            for text, node in scope.project.definitions[category].items():
                name, file = Name(category, text), os.path.relpath(node.location.file, scope.project.basedir)
                self.pages[name] = page = EntityPage(
                    name, f"{file}:{node.location.line}", is_model=(category, text) in models
                )
                with _recording_problems(page):
                    self.entities[name] = scope.entity(category, text)
                    page.kind = self.entities[name].kind
        self.names = {id(entity): name for name, entity in self.entities.items()}
        self.selections: dict[int, list[Selection]] = defaultdict(list)
        self.writers: dict[int, list[Target]] = defaultdict(list)
        for page, mapping in self._each("mapping"):
            with _recording_problems(page):
                for read in mapping.own_reads():
                    self.selections[id(read.relation)].append(read.selection)
        for page, target in self._each("target"):
            with _recording_problems(page):
                if written := target.written():
                    self.selections[id(written.relation)].append(written.selection)
                    self.writers[id(written.relation)].append(target)

    def _each(self, category: str) -> list[tuple[EntityPage, Any]]:
        return [(self.pages[name], entity) for name, entity in self.entities.items() if name.category == category]

    def describe(self, category: str, run_checks: bool) -> None:
        for page, entity in self._each(category):
            page.facts |= entity.labels
            page.sql = dict(_sql_in(entity))
            with _recording_problems(page):
                if category == "relation":
                    self._relation(page, entity, run_checks)
                elif category == "mapping":
                    self._mapping(page, entity, run_checks)
                else:
                    self._target(page, entity)

    def _used(self, relation: Relation) -> Read:
        """The partitions that the project reads or writes."""
        selections = self.selections[id(relation)] or [{}]
        keys = [key for key in selections[0] if all(key in selection for selection in selections)]
        return Read(relation, {key: list(dict.fromkeys(v for s in selections for v in s[key])) for key in keys})

    def _relation(self, page: EntityPage, relation: Relation, run_checks: bool) -> None:
        page.description, page.outputs["main"] = relation.summary, (output := Output())
        read, keys = self._used(relation), [key.name for key in relation.partition_keys()]
        facts = {
            "format": ", ".join(sorted(relation.technologies())),
            "location": "\n".join(resource.uri for resource in relation.resources({})),
            "partitions": ", ".join(keys),
        }
        page.facts = _filled(facts) | page.facts
        notes = [*(relation.documentation.columns if relation.documentation else []), *relation.column_notes()]
        output.columns = _only_documented(notes)
        with _recording_problems(page):
            columns = relation.all_columns(self.execution)
            if columns is None:
                columns = relation.with_partitions(columns_of(self.execution.read(read).schema))
            output.columns = list(_entries(columns, notes))
            for role, names in (("key", relation.key_columns()), ("partition", keys)):
                for column in output.columns:
                    column.roles += [role] * (column.name.lower() in map(str.lower, names))
        built_in = checking.built_in_checks(self.writers[id(relation)])
        output.checks = [*built_in, *map(checking.not_run, relation.rules())]
        if run_checks and output.checks:
            checking.check_relation(output.checks, read, self.execution)
            if read.selection:
                chosen = (f"{key} = {', '.join(map(str, values))}" for key, values in read.selection.items())
                page.facts["checked"] = "; ".join(chosen)

    def _mapping(self, page: EntityPage, mapping: Mapping, run_checks: bool) -> None:
        documented = mapping.documentation
        page.description = mapping.description or (documented.description if documented else None)
        for name in mapping.outputs():
            own = (documented.outputs.get(name) if documented else None) or Documentation()
            notes = [*(documented.columns if documented and name == "main" else []), *own.columns]
            page.outputs[name] = output = Output(_only_documented(notes), description=own.description)
            ref = _output_of(page, mapping, name, self.scope)
            with _recording_problems(page):
                output.columns = list(_entries(self.execution.describe(ref), notes))
            rules = [rule for at, rule in mapping.rules() if at == name]
            output.checks = list(map(checking.not_run, rules))
            if run_checks and rules:
                checking.check_mapping(output.checks, rules, ref, self.execution)

    def _target(self, page: EntityPage, target: Target) -> None:
        page.description = target.summary
        facts = {
            "phases": ", ".join(phase.value for phase in Phase if phase in target.phases()),
            "writes": "\n".join(resource.uri for resource in target.provides()),
            "after": ", ".join(target.after),
            "before": ", ".join(target.before),
        }
        page.facts = _filled(facts) | page.facts

    def trace(self) -> None:
        stored = {
            relation.label: [column.name for column in output.columns if not column.depth]
            for page, relation in self._each("relation")
            for output in page.outputs.values()
        }
        tracer, provided = Tracer(stored), ResourceIndex[Name]()
        for page, target in self._each("target"):
            with _recording_problems(page):
                refs = mappings_named_in(target)
                through = {read.identity for read in reads_of(refs)}
                page.inputs = self._named(refs, [read for read in target.reads() if read.identity not in through])
                for resource in target.provides():
                    provided.add(resource, page.name)
        for page, mapping in self._each("mapping"):
            with _recording_problems(page):
                page.inputs = self._named(mapping.inputs(), mapping.own_reads())
                for name, output in page.outputs.items():
                    self._add_sources(output.columns, tracer.columns(_output_of(page, mapping, name, self.scope)))
        for page, relation in self._each("relation"):
            with _recording_problems(page):
                writers = self.writers[id(relation)]
                page.inputs = [self.names[id(target)] for target in writers]
                for target in writers if page.outputs else ():
                    constants = (target.written() or Read(relation, {})).selection
                    columns = [column for column in page.outputs["main"].columns if column.name not in constants]
                    self._add_sources(columns, target.lineage(tracer))
                # By place too, since one relation may read what another has written.
                by_place = [name for resource in relation.resources({}) for name in provided.overlapping(resource)]
                page.inputs = list(dict.fromkeys([*page.inputs, *by_place]))
        self._pass_on_descriptions()

    def _named(self, refs: Sequence[Ref[entities.Mapping]], reads: Sequence[Read]) -> list[Name]:
        """A mapping without a page, as one that is written in place, stands for its inputs."""
        names = [self.names[id(read.relation)] for read in reads if id(read.relation) in self.names]
        for mapping in (ref.get() for ref in refs):
            known = self.names.get(id(mapping))
            names += [known] if known else self._named(mapping.inputs(), mapping.own_reads())
        return list(dict.fromkeys(names))

    def _add_sources(self, entries: list[ColumnEntry], traced: Columns) -> None:
        for entry in entries:
            found = traced.get(entry.name).sources if not entry.depth else ()
            named = {(self.names[id(s.read.relation)], s.column) for s in found if id(s.read.relation) in self.names}
            entry.sources = sorted({*entry.sources, *named})

    def _pass_on_descriptions(self) -> None:
        """Copies descriptions to downstream columns that have the same name and sources."""
        columns = {name: page.outputs.get("main", Output()).columns for name, page in self.pages.items()}

        def upstream(page: EntityPage) -> list[Name]:
            return [n for i in page.inputs for n in (self.pages[i].inputs if i.category == "target" else [i])]

        changed = True
        while changed:
            changed = False
            for page in self.pages.values():
                described = {
                    (c.name.lower(), tuple([(name, c.name)] if name.category == "relation" else c.sources)): c
                    for name in upstream(page)
                    for c in columns[name]
                    if c.description
                }
                for column in (column for output in page.outputs.values() for column in output.columns):
                    same = described.get((column.name.lower(), tuple(column.sources)))
                    if same and column.sources and not column.description:
                        column.description, changed = same.description, True


def _filled(facts: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in facts.items() if value}


def _output_of(page: EntityPage, mapping: Mapping, output: str, scope: Scope) -> Ref[Any]:
    return Ref("mapping", f"{page.name.name}:{output}", replace(mapping.origin, scope=scope))


def _only_documented(notes: Sequence[ColumnDocumentation]) -> list[ColumnEntry]:
    """What a page shows if the real columns cannot be found out."""
    return list({note.name.lower(): ColumnEntry(note.name, "", True, note.description) for note in notes}.values())


def _entries(
    columns: Sequence[Column], notes: Sequence[ColumnDocumentation], path: tuple[str, ...] = ()
) -> Iterator[ColumnEntry]:
    for column in columns:
        own = [note for note in notes if note.name.lower() == column.name.lower()]
        description = next((note.description for note in reversed(own) if note.description), column.description)
        inner, shown = column.type, str(column.type)
        if inner.name == "array" and inner.members[0].type.name == "struct":
            inner, shown = inner.members[0].type, "array<struct>"
        elif inner.name == "struct":
            shown = "struct"
        yield ColumnEntry(".".join([*path, column.name]), shown, column.nullable, description, len(path))
        if inner.name == "struct":
            yield from _entries(inner.members, [n for note in own for n in note.columns], (*path, column.name))


def _sql_in(entity: Any) -> Iterator[tuple[str, str]]:
    """Only SQL is shown of a definition, since other keys may hold logins."""
    for name, value in entity.fields_without().items():
        values = value.items() if isinstance(value, dict) else [("", v) for v in value] if type(value) is list else []
        lines = [f"{key}: {item.text}" if key else item.text for key, item in values if isinstance(item, Sql)]
        if text := value.text if isinstance(value, Sql) else "\n".join(lines):
            yield yaml_key(name), text
