"""The entry point: global options, and errors as exit codes."""

import signal
import sys
import traceback
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from flow_assets.cli import demo, groups, lifecycle, project, reference
from flow_assets.cli import documentation as _documentation  # noqa: F401
from flow_assets.cli import tests as _tests  # noqa: F401
from flow_assets.cli.app import App, Exit, pass_app


def _assignments(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    pairs = [value.partition("=") for value in values]
    for name, equals, _value in pairs:
        if not (equals and name.strip()):
            raise click.BadParameter(f"'{name}' is not of the form key=value")
    return {name.strip(): value.strip().removeprefix('"').removesuffix('"') for name, _, value in pairs}


_ASSIGNMENTS: dict[str, Any] = {"multiple": True, "metavar": "KEY=VALUE", "callback": _assignments}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("-f", "--project", "path", default=".", metavar="PATH", help="The project's folder, or its file.")
@click.option("-P", "--profile", "profiles", multiple=True, metavar="NAME", help="Activate a profile.")
@click.option("-D", "--env", "environment", help="Set a variable.", **_ASSIGNMENTS)
@click.option("--conf", "config", help="Set a Spark or Flowman setting.", **_ASSIGNMENTS)
@click.option("--lenient", is_flag=True, help="Let NULLs, repeated keys and lost values pass as counted warnings.")
@click.option("--spark-master", metavar="URL", help="Spark's master, or sc://HOST for a Spark Connect server.")
@click.option("--spark-name", metavar="NAME", help="The Spark application's name.")
@click.option("--spark-logging", metavar="LEVEL", help="Spark's log level.")
@click.option("-X", "--verbose", is_flag=True, help="Show Spark's and Dagster's logs, and traces.")
@click.option("-XX", "--debug", is_flag=True, help="The same, with Spark at level INFO.")
@click.option("-B", "--batch-mode", is_flag=True, help="Plain lines, even on a terminal.")
@click.version_option(None, "-v", "--version", package_name="flow-assets", prog_name="flow-assets")
@pass_app
def cli(app: App, /, **options: Any) -> None:
    """Builds a Flowman project as Dagster assets: verified before publishing, and only where out of date."""
    app.path, app.profiles, app.environment = options["path"], options["profiles"], options["environment"]
    app.lenient_flag, app.plain = options["lenient"], options["batch_mode"]
    app.verbose = options["verbose"] or options["debug"]
    master = options["spark_master"] or ""
    spark = {
        "spark.remote" if master.startswith("sc://") else "spark.master": master,
        "spark.app.name": options["spark_name"],
        "spark.log.level": options["spark_logging"] or ("INFO" if options["debug"] else None),
    }
    app.config = options["config"] | {key: value for key, value in spark.items() if value}


for _command in (
    *groups.ALL,
    lifecycle.plan,
    project.check,
    project.ui,
    demo.demo,
    reference.schema,
    reference.reference,
):
    cli.add_command(_command)
cli.add_command(groups.relation, "model")


def run(arguments: Sequence[str] | None = None) -> int:
    app = App()
    try:
        return int(cli.main(arguments, "flow-assets", standalone_mode=False, obj=app) or Exit.SUCCESS)
    except click.ClickException as error:
        error.show()
        return Exit.BAD_USAGE
    except (click.Abort, KeyboardInterrupt):
        app.terminal.say("Interrupted. Nothing unfinished was published.")
        return Exit.INTERRUPTED
    except Exception as error:
        return _explain(app, error)


def _explain(app: App, error: Exception) -> Exit:
    from flow_assets.errors import BuildError
    from flow_assets.spark.errors import explain
    from loader.errors import distinct

    if app.verbose:
        app.terminal.say("".join(traceback.format_exception(error)))
    for each in distinct([explain(error)]):
        app.terminal.error(str(each))
    return Exit.FAILED if isinstance(error, BuildError) else Exit.ERROR


def main() -> NoReturn:
    # So that a scheduler's polite stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run())
