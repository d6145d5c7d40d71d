"""The commands that show the columns and rows of relations and mappings."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, Exit, comma_separated, key_values, pass_app
from flow_assets.cli.options import display_options, engine_option, together

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution
    from flow_assets.engines.spark import sql
    from loader.entities import Read
    from loader.field_types import Column
    from loader.references import Ref
    from loader.scope import Scope

_MOST_ROWS = 2**31 - 2


def _pairs(context: click.Context, parameter: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    return key_values(context, parameter, comma_separated(context, parameter, values))


_name = click.argument("name")
_columns = click.argument("columns", nargs=-1, callback=comma_separated, metavar="[COLUMN,..]")
_partition = click.option(
    "-p", "--partition", multiple=True, callback=_pairs, metavar="KEY=VALUE,..", help="Only this partition."
)
_by_spark = click.option("-s", "--spark", "by_spark", is_flag=True, help="The columns that Spark gets from the data.")
_export_options = together(
    click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path)),
    click.option(
        "-f", "--format", "form", type=click.Choice(["spark", "avro"], False), default="spark", help="spark by default."
    ),
)


def show_rows(
    app: App, rows: Callable[[Execution], sql.DataFrame], uses: object, limit: int, csv: bool, no_header: bool
) -> None:
    from flow_assets.core.row_display import as_csv, as_table

    def as_text(execution: Execution) -> str | None:
        text = (as_csv if csv else as_table)(frame := rows(execution), min(limit, _MOST_ROWS), not no_header)
        # A lone NULL is an empty line too.
        return text if text or (limit and not frame.isEmpty()) else None

    if (text := app.computed(as_text, uses)) is not None:
        app.terminal.data(text) if csv else app.terminal.print(text)


def _only(frame: sql.DataFrame, columns: Sequence[str]) -> sql.DataFrame:
    from loader.sql import quote

    # A name that is no column may be the path of a nested field.
    return frame.select(*(quote(name) if name in frame.columns else name for name in columns)) if columns else frame


def _export(app: App, columns: list[Column], file: Path | None, form: str) -> None:
    from flow_assets.core.schemas.export import export_schema
    from flow_assets.storage.local import explained

    text = export_schema(columns, form).rstrip("\n")
    if file is None:
        return app.terminal.data(text)
    with explained("write", str(file)):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n", encoding="utf-8")
    return None


def _read(app: App, name: str, partition: dict[str, str]) -> Read:
    from loader.entities import Read, definitions_behind

    def render(scope: Scope) -> Read:
        relation = scope.entity("relation", name)
        definitions_behind(relation)
        read = Read(relation, relation.select(partition))
        read.resources()
        return read

    app.require("relation", name)
    return app.rendered(render)


def _relation_columns(app: App, name: str, partition: dict[str, str], by_spark: bool) -> list[Column]:
    from flow_assets.engines.spark.types import columns_of

    read = _read(app, name, partition)
    relation: Any = read.relation

    def columns(execution: Execution) -> list[Column]:
        declared: list[Column] | None = None if by_spark else relation.all_columns(execution)
        return columns_of(execution.read(read).schema) if declared is None else declared

    return app.computed(columns)


@groups.relation.command("describe")
@together(_name, _partition, _by_spark, engine_option, pass_app)
def describe_relation(app: App, name: str, partition: dict[str, str], by_spark: bool) -> None:
    """Show a relation's columns."""
    from flow_assets.cli.trees import column_tree

    app.terminal.print(column_tree(name, _relation_columns(app, name, partition, by_spark)))


@groups.relation.command("export-schema")
@together(_name, _export_options, _partition, _by_spark, engine_option, pass_app)
def export_relation(app: App, name: str, file: Path | None, form: str, **options: Any) -> None:
    """Write a relation's schema to FILE, or print it."""
    _export(app, _relation_columns(app, name, **options), file, form)


@groups.relation.command("show")
@together(_name, _columns, _partition, display_options, engine_option, pass_app)
def show_relation(app: App, name: str, columns: Sequence[str], partition: dict[str, str], **display: Any) -> None:
    """Show a relation's first rows."""
    read = _read(app, name, partition)
    show_rows(app, lambda execution: _only(execution.read(read), columns), read.relation, **display)


def render_all_behind(refs: Sequence[Ref[Any]]) -> None:
    """Renders everything that the mappings use, so that a missing variable shows before Spark starts."""
    from loader.entities import definitions_behind, reads_of

    for read in reads_of(refs):
        read.resources()
    definitions_behind(list(refs))


def _mapping(app: App, text: str) -> Ref[Any]:
    from flow_assets.common.errors import BuildError
    from loader.errors import suggest
    from loader.models import Origin
    from loader.references import Ref

    def render(scope: Scope) -> Ref[Any]:
        mapping = scope.entity("mapping", name)
        ref: Ref[Any] = Ref("mapping", text, Origin(mapping.origin.location, mapping.label, scope))
        if ref.output not in (outputs := mapping.outputs()):
            raise BuildError(f"{mapping.label} has no output '{ref.output}'", hint=suggest(ref.output, outputs))
        render_all_behind([ref])
        return ref

    app.require("mapping", name := text.partition(":")[0])
    return app.rendered(render)


def _mapping_columns(app: App, name: str, by_spark: bool) -> list[Column]:
    from flow_assets.engines.spark.types import columns_of

    ref = _mapping(app, name)
    return app.computed(
        lambda execution: columns_of(execution.frame(ref).schema) if by_spark else execution.describe(ref)
    )


@groups.mapping.command("describe")
@together(_name, _by_spark, engine_option, pass_app)
def describe_mapping(app: App, name: str, by_spark: bool) -> None:
    """Show a mapping's columns. Sources that declare a schema need no data."""
    from flow_assets.cli.trees import column_tree

    app.terminal.print(column_tree(name, _mapping_columns(app, name, by_spark)))


@groups.mapping.command("export-schema")
@together(_name, _export_options, _by_spark, engine_option, pass_app)
def export_mapping(app: App, name: str, file: Path | None, form: str, by_spark: bool) -> None:
    """Write a mapping's schema to FILE, or print it."""
    _export(app, _mapping_columns(app, name, by_spark), file, form)


@groups.mapping.command("show")
@together(_name, _columns, display_options, engine_option, pass_app)
def show_mapping(app: App, name: str, columns: Sequence[str], **display: Any) -> None:
    """Show a mapping's first rows."""
    ref = _mapping(app, name)
    show_rows(app, lambda execution: _only(execution.frame(ref), columns), ref, **display)


@groups.mapping.command()
@together(_name, engine_option, pass_app)
def count(app: App, name: str) -> None:
    """Count a mapping's rows."""
    ref = _mapping(app, name)
    app.terminal.print(str(app.computed(lambda execution: execution.frame(ref).count(), ref)))


@groups.mapping.command()
@together(
    _name, click.option("-e", "--extended", is_flag=True, help="Show the logical plans too."), engine_option, pass_app
)
def explain(app: App, name: str, extended: bool) -> None:
    """Show Spark's plan for a mapping."""
    from flow_assets.engines.choice import require_spark

    def plan_of(execution: Execution) -> str:
        require_spark("`mapping explain`")
        frame = execution.frame(ref)
        with redirect_stdout(io.StringIO()) as printed:
            frame.explain(extended)
        return printed.getvalue().rstrip()

    ref = _mapping(app, name)
    plan = app.computed(plan_of)
    app.show_rendered(lambda _: plan)


@groups.mapping.command()
@together(_name, engine_option, pass_app)
def cache(app: App, name: str) -> None:
    """Keep a mapping's rows in Spark, for the shell's next commands."""
    from flow_assets.engines.choice import require_spark
    from loader.errors import counted

    def cached(execution: Execution) -> int:
        require_spark("`mapping cache`")
        frame = execution.frame(ref).persist()
        execution.at_end(frame.unpersist)
        rows, app.caching = frame.count(), execution
        return rows

    ref = _mapping(app, name)
    app.terminal.say(f"Cached {counted(app.computed(cached), 'row')}.")


@groups.mapping.command()
@together(click.argument("names", nargs=-1, callback=comma_separated), engine_option, pass_app)
def validate(app: App, names: Sequence[str]) -> Exit:
    """Analyse the named mappings, or all, without computing rows."""
    from flow_assets.common.errors import MissingJava
    from flow_assets.engines.spark.errors import attributed
    from loader.errors import FlowAssetsError, collected, counted, distinct

    def mistakes(execution: Execution) -> list[FlowAssetsError]:
        errors: list[FlowAssetsError] = []
        for name in (text.partition(":")[0] for text in names):
            with collected(errors):
                app.require("mapping", name)
                ref = _mapping(app, f"{name}:{_first_output(app, name)}")
                with attributed(ref.origin):
                    execution.describe(ref)
            # That says nothing about this mapping, and the others would say it again.
            if errors and isinstance(errors[-1], MissingJava):
                raise MissingJava(errors[-1].message, hint=errors[-1].hint)
        return errors

    names = names or app.names("mapping")
    errors = app.computed(mistakes)
    for error in distinct(errors):
        app.terminal.error(str(error))
    app.terminal.print(f"{len(names) - len(errors)} of {counted(len(names), 'mapping')} valid")
    return Exit.FAILED if errors else Exit.SUCCESS


def _first_output(app: App, name: str) -> str:
    """Returns the mapping's first output, since a unit may have no `main`."""
    return app.rendered(lambda scope: next(iter(scope.entity("mapping", name).outputs()), "main"))


@groups.mapping.command()
@_name
@click.argument("path", type=click.Path())
@click.option("-f", "--format", "form", default="csv", metavar="FORMAT", help="A format of Spark's; csv by default.")
@click.option("-o", "--option", "options", multiple=True, callback=key_values, metavar="KEY=VALUE", help="For Spark.")
@engine_option
@pass_app
def save(app: App, name: str, path: str, form: str, options: dict[str, str]) -> None:
    """Write a mapping's rows into the folder PATH, which has to be new or empty."""
    from flow_assets.cli.saving import save_new

    uri, ref = app.scope().uri(path), _mapping(app, name)
    app.computed(lambda execution: save_new(ref, uri, form, options, execution), ref)
    app.terminal.say(f"Saved to {uri}")
