"""Turns what a command raises into a message and an exit code."""

import io
import traceback
from collections.abc import Callable

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, Exit


def exit_code_of(app: App, command: Callable[[], int | None]) -> int:
    try:
        return int(command() or Exit.SUCCESS)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        app.terminal.say(f"{usage.getvalue()}{_usage_hint(error)}".rstrip())
        return Exit.BAD_USAGE
    except (click.Abort, KeyboardInterrupt):
        app.terminal.say("Interrupted. Nothing unfinished was published.")
        return Exit.INTERRUPTED
    except Exception as error:
        return _explain(app, error)


def _usage_hint(error: click.ClickException) -> str:
    context = getattr(error, "ctx", None)
    word = getattr(error, "option_name", None) or getattr(error, "command_name", None)
    if context and context.parent and any(word in option.opts for option in context.find_root().command.params):
        return f"{word} is a global option, and goes right after flow-assets."
    meant = "build" if word in ("run", "materialize") else word
    return f"Did you mean 'job {meant}'?" if meant in groups.job.commands and meant not in ("list", "inspect") else ""


def _explain(app: App, error: Exception) -> Exit:
    from flow_assets.common.errors import BuildError
    from flow_assets.engines.spark.errors import explain, is_spark_error
    from loader.errors import distinct

    if app.verbose:
        app.terminal.say("".join(traceback.format_exception(error)))
    for each in distinct([explain(error)]):
        app.terminal.error(str(each))
    return Exit.FAILED if isinstance(error, BuildError) or is_spark_error(error) else Exit.ERROR
