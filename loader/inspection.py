"""Finds every mistake in a project that shows without Spark or data."""

from collections.abc import Callable, Iterator
from functools import partial

from loader.entities import Mapping, Target, upstream_mappings
from loader.errors import FlowAssetsError, collected, distinct, located
from loader.graph import TargetGraph
from loader.jobs import Job
from loader.models import Mark, Model, walk
from loader.partitioning import Partitioning
from loader.project import Project
from loader.references import Ref
from loader.scope import CATEGORIES, Scope
from loader.sketch import JobSketch
from loader.templating.unknown import placeholder


def find_mistakes(project: Project, inspect_target: Callable[[Target], None]) -> list[FlowAssetsError]:
    """`inspect_target` raises for what only the kinds can tell."""
    errors: list[FlowAssetsError] = []
    jobs = []
    with collected(errors):
        _ = project.config
    with collected(errors):
        _ = project.settings
    for name in project.definitions["job"]:
        with collected(errors):
            jobs.append(job := project.job(name))
            _inspect_job(project, job, inspect_target)
    scopes = list(_scopes(project, jobs))
    with collected(errors):
        for name, settings in project.settings.partitions.items():
            if not any(name in job.parameters for job in jobs):
                raise settings.error(f"no job has a parameter '{name}'")
    for name in {name: None for scope in scopes for name in scope.variables}:
        errors += _under_any([s for s in scopes if name in s.variables], partial(_inspect_variable, name))
    for category in CATEGORIES:
        for name in project.definitions[category]:
            errors += _under_any(scopes, partial(_inspect_entity, category, name, inspect_target))
    return distinct(errors)


def _inspect_job(project: Project, job: Job, inspect_target: Callable[[Target], None]) -> None:
    sketches = JobSketch(project, job).targets
    TargetGraph({name: sketch.target for name, sketch in sketches.items()})
    for sketch in sketches.values():
        Partitioning.of([job.parameters[name] for name in sketch.partitioned_by], project.settings.partitions)
        inspect_target(sketch.target)


def _scopes(project: Project, jobs: list[Job]) -> Iterator[Scope]:
    for job in jobs:
        unknown = {name: placeholder(name) for name in job.parameters}
        with collected([]):
            yield project.scope(job, unknown | job.defaults())
        yield project.scope(job, unknown)
    yield project.scope()


def _under_any(scopes: list[Scope], inspect: Callable[[Scope], list[FlowAssetsError]]) -> list[FlowAssetsError]:
    """A definition may need the variables of one job, so it is sound if any scope renders it."""
    first = None
    for scope in scopes:
        if not (errors := inspect(scope)):
            return []
        first = first or errors
    return first or []


def _inspect_variable(name: str, scope: Scope) -> list[FlowAssetsError]:
    errors: list[FlowAssetsError] = []
    with collected(errors):
        scope.lookup(name)
    return errors


def _inspect_entity(
    category: str, name: str, inspect_target: Callable[[Target], None], scope: Scope
) -> list[FlowAssetsError]:
    errors: list[FlowAssetsError] = []
    with collected(errors):
        entity = scope.entity(category, name)
        for ref in _references(entity):
            with collected(errors):
                upstream_mappings([ref]) if ref.category == "mapping" else ref.get()
        with located(entity.origin.location, entity.label):
            if isinstance(entity, Mapping):
                for read in entity.own_reads():
                    read.resources()
            if isinstance(entity, Target) and not errors:
                inspect_target(entity)
    return errors


def _references(value: object) -> Iterator[Ref[Mapping]]:
    """Those in checks too, which `walk` passes by."""
    for part in walk(value):
        if isinstance(part, Ref):
            yield part
        elif isinstance(part, Model):
            kept = part.fields_without(Mark.VERIFIES)
            yield from _references([v for name, v in part.fields_without().items() if name not in kept])
