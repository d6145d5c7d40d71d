"""The commands on a project's YAML tests."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, Exit, comma_separated, pass_app
from flow_assets.cli.options import engine_option

if TYPE_CHECKING:
    from flow_assets.cli.terminal import Terminal
    from flow_assets.testing.runner import Result


@groups.test.command()
@click.argument("name")
@pass_app
def inspect(app: App, name: str) -> None:
    """Show what a test consists of, with all that it inherits."""
    from flow_assets.cli.inspect_output import as_yaml, details_of_test
    from flow_assets.testing.definition import read_test

    app.require("test", name)
    app.terminal.print(as_yaml(details_of_test(read_test(app.project, name))))


@groups.test.command()
@click.argument("names", nargs=-1, callback=comma_separated)
@click.option("-k", "--keep-going", is_flag=True, help="Go on after a failed target, assertion or test.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and compute nothing.")
@click.option("-j", "--jobs", type=click.IntRange(1), default=1, metavar="N", help="Run this many tests at once.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write the results as JUnit XML.")
@engine_option
@pass_app
def run(app: App, names: Sequence[str], keep_going: bool, dry_run: bool, jobs: int, junit: Path | None) -> Exit:
    """Run the named tests, or all. Whatever they write goes to a temporary folder."""
    from flow_assets.testing.runner import AssertionOutcome, Runner

    for name in names:
        app.require("test", name)
    names = list(dict.fromkeys(name.removeprefix(f"{app.project.name}/") for name in names))
    runner, results = Runner(app.runtime(), keep_going, dry_run), []
    for result in runner.run_all(names or list(app.project.definitions["test"]), jobs):
        results.append(result)
        _show(app.terminal, result, dry_run)
    outcomes = Counter(result.outcome for result in results if result.outcome is not AssertionOutcome.EMPTY)
    app.terminal.print("Tests: " + (", ".join(f"{n} {outcome}" for outcome, n in outcomes.items()) or "none to run"))
    if junit:
        _write_junit(app, junit, results)
    if outcomes[AssertionOutcome.FAILED]:
        return Exit.FAILED
    return Exit.SUCCESS_WITH_ERRORS if outcomes[AssertionOutcome.WITH_ERRORS] else Exit.SUCCESS


def _show(terminal: Terminal, result: Result, dry_run: bool) -> None:
    from flow_assets.testing.runner import AssertionOutcome

    if result.outcome is AssertionOutcome.EMPTY:
        terminal.print(f"{result.name}: not run, since it has no assertions")
    elif dry_run and result.outcome is AssertionOutcome.NOT_RUN:
        steps = [f"{report.phase} {report.target}" for report in result.reports]
        terminal.print("\n  ".join([f"{result.name}: would run", *steps, *(f"assert {a}" for a in result.assertions)]))
    else:
        took = f" ({result.seconds:.1f} s)" if result.seconds and not dry_run else ""
        terminal.print(f"{result.name}: {result.outcome}{took}")
    for text in result.shown:
        terminal.print(text)
    for report in result.reports:
        for finding in report.findings:
            if not finding.passed and not finding.blocks:
                terminal.warn(f"{result.name}: {report.label}: check {finding.name}: {finding.message}")
    for error in result.errors:
        terminal.error(str(error))
    for verdict in result.verdicts:
        terminal.print(f"  {'ok  ' if verdict.passed else 'FAIL'}  {verdict.name}")
        if not verdict.passed:
            terminal.print(indent(str(verdict.error()), " " * 8))
    if result.outcome in (AssertionOutcome.FAILED, AssertionOutcome.WITH_ERRORS):
        for name in result.assertions[len(result.verdicts) :]:
            terminal.print(f"  skip  {name}")


def _write_junit(app: App, file: Path, results: Sequence[Result]) -> None:
    from flow_assets.common.errors import StorageError
    from flow_assets.testing.junit import junit_xml

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(junit_xml(app.project, results))
    except OSError as error:
        raise StorageError(f"cannot write {file}: {error.strerror}") from error
