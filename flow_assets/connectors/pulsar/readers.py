"""Finds the targets of a project that read topics, whose subscriptions have to exist before anything is sent."""

from collections.abc import Iterator
from contextlib import suppress

from flow_assets.core.relations.subscription import Topic
from loader.errors import FlowAssetsError
from loader.scope import Scope


def topic_readers(scope: Scope) -> Iterator[tuple[Topic, str]]:
    """Each topic with the name of a target that takes from it, under these variables or those of another job."""
    project, scopes = scope.run.top, [(scope, list(scope.project.definitions["target"]))]
    for name in project.definitions["job"]:
        with suppress(FlowAssetsError):
            if (job := project.job(name)).name != (scope.job.name if scope.job else None):
                scopes.append((project.scope(job, job.defaults()), list(job.targets)))
    for each, names in scopes:
        for name in names:
            # One that does not render subscribes when it is first built.
            with suppress(FlowAssetsError):
                if (target := each.entity("target", name)).written():
                    relations = (read.relation for read in target.reads())
                    yield from ((r, target.name) for r in relations if isinstance(r, Topic))
