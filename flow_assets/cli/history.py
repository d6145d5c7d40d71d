"""`history`: search, query and report on past runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, comma_separated, key_values, pass_app
from flow_assets.cli.completion import EntityName
from flow_assets.cli.options import Decorator, csv_option, no_header_option

if TYPE_CHECKING:
    from flow_assets.history.querying import Tables, TextResult
    from loader.project import Project

_TABLE_ROWS = 1000
_COUNT = click.IntRange(0)
_PHASES = ("validate", "create", "build", "verify", "truncate", "destroy")
# Only runs that have ended are recorded, so these, which flowexec knows, match none.
_UNMATCHED = ("running", "unknown")
_STATUSES = ("success", "success_with_errors", "skipped", "failed", "cancelled", "killed", "aborted", *_UNMATCHED)
_TARGET_STATUSES = ("built", "verified", "created", "truncated", "destroyed", "not_run")

job = click.Group("job", help="Search and inspect past runs of jobs.")
target = click.Group("target", help="Search and inspect past runs of targets.")
groups.history.add_command(job)
groups.history.add_command(target)


@contextmanager
def _history(app: App) -> Iterator[tuple[Project, Tables]]:
    from flow_assets.history.querying import open_tables
    from flow_assets.history.store import HistoryStore
    from flow_assets.orchestration.history_catch_up import catch_up
    from flow_assets.storage.local import explained

    # The history is most wanted when the project is broken, so mistakes in its modules are let pass.
    project = app.project if app.is_loaded else app.load(errors=[])
    catch_up(project)
    store = HistoryStore.of(project)
    with ExitStack() as stack:
        with explained("read", str(store.folder)):
            tables = stack.enter_context(open_tables(store))
        yield project, tables


@groups.history.command("sql")
@click.option("-n", "--limit", type=_COUNT, metavar="N", help=f"Rows; by default {_TABLE_ROWS}, and all in CSV.")
@csv_option
@no_header_option
@click.argument("query")
@pass_app
def sql(app: App, query: str, limit: int | None, csv: bool, no_header: bool) -> None:
    """Query the tables runs and run_metrics, in DuckDB's SQL."""
    from loader.errors import counted

    with _history(app) as (_, tables):
        if csv:
            return _print_csv(app, tables.as_text(query, limit), not no_header)
        limit = _TABLE_ROWS if limit is None else limit
        if _print_table(app, tables.as_text(query, limit + 1), not no_header, limit) > limit:
            app.terminal.say(f"Only the first {counted(limit, 'row')}. For more, use --limit or --csv.")
    return None


def _print_csv(app: App, result: TextResult, header: bool) -> None:
    from flow_assets.core.row_display import csv_line

    # Nothing is printed for a query that fails at once.
    if first := [*([result.columns] if header else []), *next(result.batches, [])]:
        for batch in chain([first], result.batches):
            app.terminal.data("\n".join(map(csv_line, batch)))


def _print_table(app: App, result: TextResult, header: bool, limit: int) -> int:
    """Prints up to `limit` rows, aligning each batch, and returns how many were fetched."""
    from flow_assets.cli.terminal import printable
    from flow_assets.core.row_display import aligned

    seen = 0
    for batch in chain([next(result.batches, [])], result.batches):
        if lines := aligned(result.columns if header and not seen else None, batch[: limit - seen], result.numeric):
            app.terminal.data(printable("\n".join(lines)))
        seen += len(batch)
    return seen


class _Words(click.Choice[str]):
    """Choices, with commas between them."""

    def __init__(self, choices: Sequence[str]) -> None:
        super().__init__(choices, case_sensitive=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        convert = super().convert
        return ",".join(convert(word.strip().replace(" ", "_"), param, ctx) for word in value.split(","))


def _filter(*names: str, metavar: str = "NAME", **more: Any) -> Decorator:
    return click.option(*names, multiple=True, callback=comma_separated, metavar=f"{metavar},..", **more)


def _statuses(*words: str) -> Decorator:
    shown = ", ".join(word for word in words if word not in _UNMATCHED)
    return _filter("-s", "--status", "statuses", metavar="STATUS", type=_Words(words), help=f"Any of {shown}.")


_projects = _filter("-P", "--project", "projects", help="Of these projects in the state folder; by default this one.")
_jobs = _filter("-j", "--job", "jobs", type=EntityName("job"), help="Of these jobs.")
_phases = _filter("-p", "--phase", "phases", metavar="PHASE", type=_Words(_PHASES), help="With these phases.")
_arguments = click.option(
    "-a", "--arg", "arguments", multiple=True, callback=key_values, metavar="KEY=VALUE", help="With this job argument."
)
_limit = click.option("-n", "--limit", type=_COUNT, default=100, metavar="N", help="The latest N; 100 by default.")


@job.command("search")
@_projects
@_jobs
@_statuses(*_STATUSES)
@_phases
@_arguments
@_limit
@pass_app
def search_jobs(app: App, /, projects: Sequence[str], **filters: Any) -> None:
    """List runs, the latest first."""
    from flow_assets.cli.history_output import show_runs
    from flow_assets.history.searching import Search, find_runs

    with _history(app) as (project, tables):
        found = find_runs(tables, Search(projects or [project.name], **filters))
    show_runs(app.terminal, found, with_project=bool(projects))


@target.command("search")
@_projects
@_jobs
@_filter("-J", "--job-id", "run_ids", metavar="RUN", help="In these runs.")
@_filter("-t", "--target", "targets", type=EntityName("target"), help="Of these targets.")
@_statuses(*_STATUSES, *_TARGET_STATUSES)
@_phases
@_arguments
@_limit
@pass_app
def search_targets(app: App, /, projects: Sequence[str], **filters: Any) -> None:
    """List what targets did in each phase, the latest first."""
    from flow_assets.cli.history_output import show_targets
    from flow_assets.history.searching import Search, find_targets

    with _history(app) as (project, tables):
        found = find_targets(tables, Search(projects or [project.name], **filters))
    show_targets(app.terminal, found, with_project=bool(projects))


@job.command("inspect")
@click.argument("run")
@pass_app
def inspect_job(app: App, run: str) -> None:
    """Show a run's details, targets and metrics. The beginning of its id is enough."""
    from flow_assets.cli.history_output import run_details
    from flow_assets.history.searching import metrics_of, run_with_id

    with _history(app) as (_, tables):
        found = run_with_id(tables, run)
        app.terminal.print(run_details(found, metrics_of(tables, found)))


@target.command("inspect")
@click.argument("name", metavar="RUN/TARGET")
@pass_app
def inspect_target(app: App, name: str) -> None:
    """Show what a target did in one run, with its metrics. `history target search` lists the ids."""
    from flow_assets.cli.history_output import target_details
    from flow_assets.history.searching import metrics_of, run_with_id

    run, _, target_name = name.partition("/")
    if not target_name:
        raise click.UsageError(f"'{name}' is not of the form RUN/TARGET. To list the ids: history target search")
    with _history(app) as (_project, tables):
        found = run_with_id(tables, run)
        app.terminal.print(target_details(found, target_name, metrics_of(tables, found)))


@groups.history.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The page; by default history-report.html in the state folder.",
)
@click.option("--days", type=click.IntRange(1, 36_500), default=30, metavar="N", help="The period; 30 by default.")
@click.option(
    "--until", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Its last day; by default today, in UTC."
)
@pass_app
def report(app: App, output: Path | None, days: int, until: datetime | None) -> None:
    """Write a page of trends, slow stages, failures and unusual runs, and print its path."""
    from flow_assets.common.state_folder import prepare_state_folder, state_folder
    from flow_assets.history.report_page import render
    from flow_assets.history.trends import ReportPeriod, summarize
    from flow_assets.storage.local import explained

    if until and until.year < 1970:
        raise click.BadParameter(f"{until.date()} is before 1970", param_hint="'--until'")
    with _history(app) as (project, tables):
        summary = summarize(tables, project.name, ReportPeriod((until or datetime.now(UTC)).date(), days))
    if not summary.days:
        app.terminal.warn(f"there are no runs from {summary.period.first} to {summary.period.last}")
    page, file = render(summary), (output or state_folder(project) / "history-report.html").expanduser().absolute()
    with explained("write", str(file)):
        if output:
            file.parent.mkdir(parents=True, exist_ok=True)
        else:
            prepare_state_folder(file.parent)
        file.write_text(page, encoding="utf-8")
    app.terminal.print(str(file))
