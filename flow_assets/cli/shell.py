"""The `shell` command, and the commands that only the shell has."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from flow_assets.cli.app import App, ShellContext, job_and_arguments, pass_app
from flow_assets.cli.completion import EntityName
from flow_assets.cli.options import display_options, engine_option
from flow_assets.cli.rows import render_all_behind, show_rows

if TYPE_CHECKING:
    from loader.project import Project
    from loader.scope import Scope
    from loader.sql import Sql

_NOT_IN_SHELL = ("shell", "demo", "init", "completion")


class Quit(BaseException):
    """Ends the shell, not just the command."""


@click.command()
@engine_option
@click.pass_context
def shell(context: click.Context) -> int:
    """Run commands one after another, on one loaded project."""
    from flow_assets.cli.repl import Repl

    root = context.find_root().command
    assert isinstance(root, click.Group)
    repl = Repl(context.ensure_object(App), _commands(root))
    return repl.interact() if sys.stdin.isatty() else repl.run_script(sys.stdin)


def _commands(root: click.Group) -> click.Group:
    commands = {name: command for name, command in root.commands.items() if name not in _NOT_IN_SHELL}
    added = {"job": [enter_job, leave], "test": [enter_test, leave], "project": [load, reload]}
    for name, more in added.items():
        group = commands[name]
        assert isinstance(group, click.Group)
        commands[name] = click.Group(name, {**group.commands, **{str(c.name): c for c in more}}, help=group.help)
    commands |= {"sql": query, "eval": evaluate, "help": show_help, "exit": end, "quit": end}
    return click.Group("", commands, options_metavar="", add_help_option=False, context_settings=root.context_settings)


def _in_job(project: Project, name: str, words: Sequence[str]) -> ShellContext:
    from flow_assets.cli.inspect_output import learn_secrets
    from loader.errors import ProjectError

    job = project.job(name.removeprefix(f"{project.name}/"))
    if len(runs := job.expand(words)) > 1:
        raise ProjectError("a job is entered with one value for each parameter, not with a range")
    # The prompt shows the arguments.
    learn_secrets(scope := project.scope(job, runs[0]))
    return ShellContext(job.name, scope, job, words)


def _in_test(project: Project, name: str) -> ShellContext:
    from flow_assets.testing.definition import scope_of_test

    return ShellContext(name, scope_of_test(project, name))


@click.command("enter")
@click.argument("words", nargs=-1, type=EntityName("job"), metavar="[JOB] [KEY=VALUE]...")
@pass_app
def enter_job(app: App, words: Sequence[str]) -> None:
    """Use a job's arguments and variables in the next commands."""
    name, arguments = job_and_arguments(words)
    app.require("job", name)
    app.switch_to(app.project, _in_job(app.project, name, arguments))


@click.command("enter")
@click.argument("name", type=EntityName("test"))
@pass_app
def enter_test(app: App, name: str) -> None:
    """Use a test's variables and overrides in the next commands."""
    app.require("test", name)
    app.switch_to(app.project, _in_test(app.project, name))


@click.command()
@pass_app
def leave(app: App) -> None:
    """Leave the job or test."""
    app.switch_to(app.project)


@click.command()
@click.argument("path", type=click.Path())
@pass_app
def load(app: App, path: str) -> None:
    """Work on another project."""
    _switch_project(app, project := app.load(path=os.path.expanduser(path)), None)
    app.path = str(project.file)


@click.command()
@pass_app
def reload(app: App) -> None:
    """Read the project's files again, and stay in the job or test."""
    project, entered = app.load(), app.entered
    if entered:
        entered = _in_job(project, entered.name, entered.words) if entered.job else _in_test(project, entered.name)
    _switch_project(app, project, entered)


def _switch_project(app: App, project: Project, entered: ShellContext | None) -> None:
    from flow_assets.engines.spark.session import running_session

    old, new = app.project.config, project.config
    app.switch_to(project, entered)
    if spark := running_session():
        for key in sorted(key for key in {*old, *new} if key.startswith("spark.") and old.get(key) != new.get(key)):
            if not spark.conf.isModifiable(key):
                app.terminal.warn(f"Spark is running, so the change of {key} takes effect only in a new shell")
            elif key not in new:
                spark.conf.unset(key)
    app.terminal.say(f"Loaded {project.name}.")


@click.command("sql")
@display_options
@click.argument("text", metavar="QUERY")
@pass_app
def query(app: App, /, text: str, **display: Any) -> None:
    """Run a query whose tables are mappings. Options come first; the rest of the line is the query."""
    from loader.errors import Location
    from loader.models import Origin
    from loader.sql import Sql

    def render(scope: Scope) -> Sql:
        statement = Sql(text.rstrip("; \t"), Origin(Location("<sql>", 1), None, scope))
        render_all_behind(list(statement.tables.values()))
        return statement

    statement = app.rendered(render)
    # Spark would write through the view, into the files of a relation.
    if re.search(r"(?i)(^|\0)insert\0(into|overwrite)\0", "\0".join(statement.words)):
        raise click.UsageError("sql only reads. To write rows, use a target or: mapping save")
    show_rows(app, lambda execution: execution.query(statement), statement, **display)


@click.command("eval")
@click.argument("text", metavar="TEMPLATE")
@pass_app
def evaluate(app: App, text: str) -> None:
    """Render the rest of the line as a template, such as $basedir."""
    app.show_rendered(lambda scope: scope.render(text))


@click.command("help")
@click.argument("words", nargs=-1, metavar="[COMMAND]...")
@click.pass_context
def show_help(context: click.Context, words: Sequence[str]) -> None:
    """List the commands, or explain one."""
    from flow_assets.cli.repl import descend

    named, rest = descend(context.find_root(), words)
    if rest:
        raise click.UsageError(f"No such command '{' '.join(words)}'.")
    context.ensure_object(App).terminal.print(named.get_help())


@click.command()
def end() -> None:
    """Leave the shell."""
    raise Quit
