"""The objects through which a template sees its run: `$project`, `$job` and the like."""

from typing import TYPE_CHECKING

from loader.templating import Members
from loader.templating.marks import coming_from

if TYPE_CHECKING:
    from loader.project import Project
    from loader.run import Run


def describe_run(project: "Project", run: "Run") -> dict[str, object]:
    top, job = run.top, run.job
    namespace = Members(top.namespace.name, {"name": top.namespace.name})
    objects: dict[str, object] = {
        "project": _about(project),
        "namespace": namespace,
        "session": Members(top.name, {**_facts(top), "project": _about(top)}),
        "force": run.force,
        "dryRun": run.dry_run,
    }
    if job and job.name:

        def argument(name: str) -> object:
            return coming_from(job.source(name, value := run.arguments.get(name)), value)

        objects["job"] = Members(
            job.name,
            {
                "name": job.name,
                "description": job.description or "",
                "identifier": job.name if "/" in job.name else f"{top.name}/{job.name}",
                "project": _about(top),
                "namespace": namespace,
                "parameters": {name: argument(name) for name in job.parameters},
                "targets": list(job.targets),
                "environment": {entry.name: entry.template for entry in job.environment},
            },
        )
    return objects


def _facts(project: "Project") -> dict[str, object]:
    return {"name": project.name, "version": project.version or "", "basedir": project.basedir}


def _about(project: "Project") -> Members:
    return Members(project.name, {**_facts(project), "filename": project.file})
