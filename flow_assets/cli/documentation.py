"""`documentation generate`."""

from collections.abc import Sequence

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, job_and_arguments, pass_app
from flow_assets.cli.options import engine_option


@groups.documentation.command()
@click.argument("words", nargs=-1, metavar="[JOB] [k=v]...")
@engine_option
@pass_app
def generate(app: App, words: Sequence[str]) -> None:
    """Write a site about the project, with the job's variables, and run the checks for it."""
    from flow_assets.documentation.generating import generate
    from flow_assets.documentation.settings import project_settings

    scope = app.scope()
    if words or (not app.entered and "main" in app.project.definitions["job"]):
        name, arguments = job_and_arguments(words)
        job = app.job(name)
        runs = job.expand(arguments)
        if len(runs) != 1:
            raise click.UsageError("documentation is generated for one value of each parameter, not for a range")
        scope = app.project.scope(job, runs[0])
    for generated in generate(project_settings(scope), scope, app.runtime()):
        app.terminal.print(str(generated))
