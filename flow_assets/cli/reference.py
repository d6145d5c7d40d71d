"""The commands that describe the YAML itself. They need no project."""

from pathlib import Path

import click

from flow_assets.cli.app import App, pass_app


@click.command("schema")
@click.argument("file", default="module")
@click.option("--write", is_flag=True, help="Write all schemas into the project, and wire them up for VS Code.")
@pass_app
def schema(app: App, file: str, write: bool) -> None:
    """Print the JSON Schema of a FILE: module, project, assets, documentation or default-namespace."""
    from flow_assets.documentation.reference.json_schema import FILES, SCHEMA_FOLDER, schema_text, write_editor_schemas

    if file not in FILES:
        raise click.BadParameter(f"'{file}' is not one of {', '.join(FILES)}", param_hint="FILE")
    if write:
        # The modules' mistakes are what the schemas are wanted for.
        folder = app.load(errors=[]).basedir
        write_editor_schemas(folder)
        click.echo(f"Wrote {folder / SCHEMA_FOLDER}")
    else:
        click.echo(schema_text(file), nl=False)


@click.command("reference")
@click.argument("words", nargs=-1, metavar="[CATEGORY [KIND]]")
@click.option("--write", "folder", type=click.Path(file_okay=False, path_type=Path), help="Write all pages here.")
def reference(words: tuple[str, ...], folder: Path | None) -> None:
    """List the installed kinds, or print the reference page of one."""
    from flow_assets.documentation.reference.keys import models_of, summary_of
    from flow_assets.documentation.reference.pages import kind_page, reference_pages
    from flow_assets.kinds.registry import known_kinds

    kinds, whole = known_kinds(), " ".join(words)
    category, _, kind = whole.rpartition(" ")
    if folder:
        for name, text in reference_pages(kinds).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
    elif not words:
        for category in kinds.categories():
            click.echo(f"{category}: {', '.join(model.spellings()[0] for model in models_of(kinds, category))}")
    elif whole in kinds.categories():
        for model in models_of(kinds, whole):
            click.echo(f"{model.spellings()[0]}: {summary_of(model)}")
    elif category in kinds.categories():
        click.echo(kind_page(kinds.find(category, kind), kinds), nl=False)
    else:
        raise click.BadParameter(f"'{words[0]}' is not one of {', '.join(kinds.categories())}", param_hint="CATEGORY")
