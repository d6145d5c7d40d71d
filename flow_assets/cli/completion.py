"""Completes the names of a project's entities, in the user's shell and in ours."""

import logging
from contextlib import suppress
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from flow_assets.cli import groups
from flow_assets.cli.app import App


def _names_in_files(path: Path, category: str) -> list[str]:
    """Lists names from the YAML keys alone, which is quick and survives mistakes in other files."""
    from loader.errors import FlowAssetsError
    from loader.imports import project_file_at
    from loader.modules import module_files
    from loader.yaml_reader import read_yaml

    names: list[str] = []
    logging.disable()
    try:
        if file := project_file_at(path.expanduser().absolute()):
            listed = read_yaml(file).entries().get("modules")
            for module in module_files(file, [n.text() for n in listed.items()], listed.location) if listed else ():
                with suppress(FlowAssetsError):
                    section = read_yaml(module).entries().get(f"{category}s")
                    names += section.entries() if section else ()
    except (FlowAssetsError, OSError):
        pass
    finally:
        logging.disable(logging.NOTSET)
    return sorted(names)


class EntityName(click.types.StringParamType):
    """Any text. It completes to a name, also after a comma."""

    def __init__(self, category: str) -> None:
        self.category = category

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        app = ctx.find_object(App)
        earlier = ctx.params.get(param.name or "")
        if app and app.is_loaded:
            names = self._in_shell(app, earlier)
        elif self.category == "job" and earlier and param.nargs == -1:
            names = []
        else:
            names = _names_in_files(Path(ctx.find_root().params.get("path") or "."), self.category)
        before, comma, start = incomplete.rpartition(",")
        return [CompletionItem(before + comma + name) for name in names if name.startswith(start)]

    def _in_shell(self, app: App, earlier: object) -> list[str]:
        from loader.errors import FlowAssetsError

        if self.category == "job" and earlier and isinstance(earlier, tuple):
            with suppress(FlowAssetsError):
                return [f"{name}=" for name in app.job(earlier[0]).parameters]
            return []
        return app.names(self.category)


def complete_names(command: click.Command, category: str) -> None:
    """Makes the first argument complete to the names of a category."""
    if argument := next((each for each in command.params if isinstance(each, click.Argument)), None):
        argument.type = EntityName(category) if argument.type is click.STRING else argument.type


def complete_names_in_groups() -> None:
    for category in ("job", "target", "relation", "mapping", "test"):
        for command in getattr(groups, category).commands.values():
            complete_names(command, category)
    for command in groups.documentation.commands.values():
        complete_names(command, "job")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands, options and names."""
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(context.find_root().command, {}, "flow-assets", "_FLOW_ASSETS_COMPLETE").source())
