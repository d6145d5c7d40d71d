"""Finds every mistake in a project that shows without Spark or data."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from loader.automation import automation_mistakes
from loader.catalog import MAIN_JOB
from loader.entities import Mapping, Target, upstream_mappings
from loader.errors import (
    FlowAssetsError,
    Missing,
    ProjectError,
    Unconfigured,
    Undecided,
    collected,
    distinct,
    located,
    raise_all,
    suggest,
)
from loader.graph import TargetGraph
from loader.job_templates import JobTemplate, TargetTemplate
from loader.jobs import Job
from loader.models import Mark, Model, walk
from loader.partitioning import Partitioning
from loader.project import Project
from loader.references import Ref
from loader.scope import CATEGORIES, Scope
from loader.sql import Sql
from loader.templates import read_template
from loader.templating import Undefined
from loader.templating.unknown import placeholder

log = logging.getLogger(__name__)


def find_mistakes(
    project: Project,
    inspect_target: Callable[[Target], None],
    test_scopes: Iterable[Scope] = (),
    inspect_job: Callable[[Job, list[TargetTemplate]], None] = lambda job, templates: None,
) -> list[FlowAssetsError]:
    """`inspect_target` and `inspect_job` raise for what only the kinds can tell."""
    errors: list[FlowAssetsError] = []
    jobs = []
    with collected(errors):
        _ = project.config
    with collected(errors):
        _ = project.settings
    for name in project.definitions["job"]:
        found: list[FlowAssetsError] = []
        with collected(found):
            jobs.append(job := project.job(name))
            inspect_job(job, _checked_templates(project, job, inspect_target))
        errors += _job_errors(project, name, distinct(found))
    scopes = [*_scopes(project, jobs), *test_scopes]
    if project.is_complete and len(jobs) == len(project.definitions["job"]):
        with collected(errors):
            errors += _unused_calendars(project, jobs)
            errors += automation_mistakes(project)
    for name in {name: None for scope in scopes for name in scope.variables}:
        errors += _errors_in_best_scope([s for s in scopes if name in s.variables], partial(Scope.lookup, name=name))
    for imported in project.imports.values():
        errors += _errors_in_best_scope(scopes, partial(_inspect_import, imported))
    for name in project.definitions["template"]:
        errors += _errors_in_best_scope(scopes, partial(read_template, reference=name))
    models = copied_by_templates(project)
    for category in CATEGORIES:
        for name, node in project.definitions[category].items():
            # The namespace's connections may be meant for other projects.
            if node is not project.namespace.connections.get(name):
                found = _errors_in_best_scope(scopes, partial(_inspect_entity, category, name, inspect_target))
                errors += [e for e in found if not (isinstance(e, Undefined) and (category, name) in models)]
    # A run can still decide or configure, and an unreadable module may define what is missing.
    excused = (Undecided, Unconfigured) if project.is_complete else (Undecided, Unconfigured, Missing)
    pending = _names_in_broken_jobs(project, jobs)
    return [
        error
        for error in distinct(errors)
        if not isinstance(error, excused) and not (isinstance(error, Undefined) and error.name in pending)
    ]


def _job_errors(project: Project, job: str, errors: list[FlowAssetsError]) -> Iterator[FlowAssetsError]:
    """Treats a name that depends on a parameter as an error in the main job, and as a warning in others."""
    for error in errors:
        if not isinstance(error, Undecided):
            yield error
        elif job == MAIN_JOB or len(project.definitions["job"]) == 1:
            yield ProjectError(error.message, location=error.location, entity=error.entity, hint=error.hint)
        else:
            log.warning("job '%s' runs only from the command line: %s", job, error)


def copied_by_templates(project: Project) -> set[tuple[str, str]]:
    """The definitions that a `kind: template` copies. Their variables may be set only there."""
    copied = set()
    pending = [node for named in project.definitions.values() for node in named.values()]
    while pending:
        value = pending.pop().value
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if isinstance(value, dict) and "kind" in value and value["kind"].value == "template":
            copied |= {(key, project.qualified(str(value[key].value))) for key in CATEGORIES if key in value}
    return copied


def _names_in_broken_jobs(project: Project, sound: list[Job]) -> set[str]:
    """The variables that would be defined if those jobs could be read."""
    names = set()
    for name in project.definitions["job"].keys() - {job.name for job in sound}:
        with collected([]):
            for key, section in project.definitions["job"][name].entries().items():
                for item in section.items() if key in ("parameters", "environment") else ():
                    entry = item.value.get("name", item) if isinstance(item.value, dict) else item
                    names.add(str(entry.value).partition("=")[0].strip())
    return names


def _unused_calendars(project: Project, jobs: list[Job]) -> Iterator[FlowAssetsError]:
    parameters = {name for job in jobs for name in job.parameters}
    for name, settings in project.settings.partitions.items():
        if name not in parameters:
            yield settings.error(f"no job has a parameter '{name}'", suggest(name, parameters))


def _checked_templates(project: Project, job: Job, inspect_target: Callable[[Target], None]) -> list[TargetTemplate]:
    """Returns the templates of the targets that build, in order. Raises for a mistake in any target."""
    templates = JobTemplate(project, job).targets
    graph = TargetGraph({name: template.target for name, template in templates.items()})
    for template in templates.values():
        Partitioning.of([job.parameters[name] for name in template.partitioned_by], project.settings.partitions)
        inspect_target(template.target)
    return [templates[name] for name in graph.order]


def _scopes(project: Project, jobs: list[Job]) -> Iterator[Scope]:
    for job in jobs:
        unknown = {name: placeholder(name) for name in job.parameters}
        with collected([]):
            yield project.scope(job, unknown | job.defaults())
        yield project.scope(job, unknown)
    yield project.scope()


def _errors_in_best_scope(scopes: list[Scope], inspect: Callable[[Scope], object]) -> list[FlowAssetsError]:
    """Returns no errors if any scope renders the definition, and else those of the best-fitting scope."""
    attempts = []
    for scope in scopes:
        errors: list[FlowAssetsError] = []
        with collected(errors):
            inspect(scope)
        if not errors:
            return []
        attempts.append(distinct(errors))
    # The scope that it was written for is the one that lacks the fewest of its variables.
    return min(attempts, key=lambda errors: sum(isinstance(error, Undefined) for error in errors), default=[])


def _inspect_import(imported: Project, scope: Scope) -> None:
    errors: list[FlowAssetsError] = []
    with collected(errors):
        _ = imported.config
    with collected(errors):
        for argument in scope.run.scope(imported).passed.values():
            argument()
    raise_all(errors)


def _inspect_entity(category: str, name: str, inspect_target: Callable[[Target], None], scope: Scope) -> None:
    errors: list[FlowAssetsError] = []
    with collected(errors):
        entity = scope.entity(category, name)
        for text in (part for part in walk(entity) if isinstance(part, Sql)):
            if doubt := text.syntax_doubt:
                log.warning("%s", text.origin.error(f"the SQL may have a mistake: {doubt}"))
        for ref in _references(entity):
            with collected(errors):
                upstream_mappings([ref]) if ref.category == "mapping" else ref.get()
        with located(entity.origin.location, entity.label):
            if isinstance(entity, Mapping):
                for read in entity.own_reads():
                    read.resources()
            if isinstance(entity, Target) and not errors:
                inspect_target(entity)
    raise_all(errors)


def _references(value: object) -> Iterator[Ref[Mapping]]:
    """Yields every reference, including those in checks, which `walk` skips."""
    for part in walk(value):
        if isinstance(part, Ref):
            yield part
        elif isinstance(part, Model):
            kept = part.fields_without(Mark.VERIFIES)
            yield from _references([v for name, v in part.fields_without().items() if name not in kept])
