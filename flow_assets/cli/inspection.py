"""The commands that show definitions. None of them starts Spark."""

import importlib.metadata
import platform

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, pass_app


def _add_list(group: click.Group, category: str) -> None:
    @group.command("list", help=f"List the {category}s, one to a line.")
    @pass_app
    def list_names(app: App) -> None:
        for name in app.names(category):
            app.terminal.print(name)


def _add_inspect(group: click.Group, category: str) -> None:
    @group.command(help=f"Show a {category}'s definition with the variables filled in, and what it is connected to.")
    @click.argument("name")
    @pass_app
    def inspect(app: App, name: str) -> None:
        from flow_assets.cli.inspect_output import as_yaml, entity_details

        app.require(category, name := name.partition(":")[0])
        app.show_rendered(lambda scope: as_yaml(entity_details(scope.entity(category, name))))


def _add_deptree(group: click.Group, category: str) -> None:
    @group.command(help=f"Draw all that a {category} depends on.")
    @click.argument("name")
    @pass_app
    def deptree(app: App, name: str) -> None:
        from flow_assets.cli.trees import dependency_tree

        app.require(category, name := name.partition(":")[0])
        app.show_rendered(lambda scope: dependency_tree(scope.entity(category, name), scope))


for _category in ("job", "target", "relation", "mapping", "test"):
    _add_list(getattr(groups, _category), _category)
for _category in ("target", "relation", "mapping"):
    _add_inspect(getattr(groups, _category), _category)
for _category in ("target", "mapping"):
    _add_deptree(getattr(groups, _category), _category)


@groups.job.command("inspect")
@click.argument("name", required=False)
@pass_app
def inspect_job(app: App, name: str | None) -> None:
    """Show a job's parameters, variables and targets, with all that it inherits."""
    from flow_assets.cli.inspect_output import as_yaml, job_details

    job = app.job(name) if name else (app.entered and app.entered.job) or app.job("main")
    app.show_rendered(lambda _: as_yaml(job_details(job)))


@groups.project.command("inspect")
@pass_app
def inspect_project(app: App) -> None:
    """Show the project's variables and settings, and the names of all that it defines."""
    from flow_assets.cli.inspect_output import as_yaml, project_details

    app.terminal.print(as_yaml(project_details(app.scope())))


@groups.namespace.command("inspect")
@pass_app
def inspect_namespace(app: App) -> None:
    """Show what the namespace file adds to the project."""
    from flow_assets.cli.inspect_output import as_yaml, namespace_details

    app.terminal.print(as_yaml(namespace_details(app.scope())))


def show_info(app: App) -> None:
    from flow_assets.cli.inspect_output import as_yaml, info_details

    app.terminal.print(as_yaml(info_details(app.scope())))


@click.command()
@pass_app
def info(app: App) -> None:
    """Show the variables and settings that are in effect."""
    show_info(app)


@click.command()
@pass_app
def version(app: App) -> None:
    """Show the versions of flow-assets and of what it runs on."""
    for package in ("flow-assets", "pyspark", "dagster", "pandera"):
        app.terminal.print(f"{package} {importlib.metadata.version(package)}")
    app.terminal.print(f"python {platform.python_version()}")
