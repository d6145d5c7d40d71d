"""The options and arguments that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from flow_assets.cli.app import App, comma_separated

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _set_lenient(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.ensure_object(App).lenient_flag |= value


def engine_option(command: Callable[..., Any]) -> Any:
    """`--engine`, which holds until the command ends."""

    @click.option(
        "--engine",
        type=click.Choice(["auto", "spark", "sail"], case_sensitive=False),
        help="What computes rows. auto takes Sail where that gives Spark's answer.",
    )
    @wraps(command)
    def with_engine(*arguments: Any, engine: str | None, **options: Any) -> Any:
        if engine:
            from flow_assets.engines.choice import choosing

            click.get_current_context().with_resource(choosing(engine))
        return command(*arguments, **options)

    return with_engine


def _patterns(*names: str, text: str) -> Decorator:
    return click.option(*names, multiple=True, callback=comma_separated, metavar="REGEX,..", help=text)


force = click.option("-f", "--force", is_flag=True, help="Run even what is up to date.")
keep_going = click.option("-k", "--keep-going", is_flag=True, help="After a failure, go on with independent targets.")
dry_run = click.option("--dry-run", is_flag=True, help="Say what would run, and change nothing.")
take_over = click.option("--take-over", is_flag=True, help="Replace or remove data that this project did not write.")
allow_empty = click.option("--allow-empty", is_flag=True, help="Let source files without a record empty a partition.")
yes = click.option("-y", "--yes", is_flag=True, help="Remove even more than the named partition, without asking.")
lenient = click.option("--lenient", is_flag=True, expose_value=False, callback=_set_lenient, hidden=True)
no_lifecycle = click.option("-nl", "--no-lifecycle", is_flag=True, help="Run this phase without those before it.")
only = _patterns("-t", "--target", "only", text="Only the targets whose names match.")
dirty = _patterns("-d", "--dirty", text="Force the targets whose names match.")
workers = click.option(
    "-j",
    "--jobs",
    "workers",
    type=click.IntRange(1),
    metavar="N",
    help="Runs of a range at a time. By default one, or several in a long range of small, independent runs.",
)
job_words = click.argument("words", nargs=-1, metavar="[JOB] [KEY=VALUE]...")


csv_option = click.option("-c", "--csv", is_flag=True, help="Print CSV.")
no_header_option = click.option("-nh", "--no-header", is_flag=True, help="Leave out the column names.")
display_options = together(
    click.option("-n", "--limit", type=click.IntRange(0), default=10, metavar="N", help="Rows; 10 by default."),
    csv_option,
    no_header_option,
)
