"""The entry point: global options, and errors as exit codes."""

import gc
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from flow_assets.cli import completion, demo, engine, groups, init, inspection, project, reference, shell
from flow_assets.cli import documentation as _documentation  # noqa: F401
from flow_assets.cli import history as _history  # noqa: F401
from flow_assets.cli import history_prune as _history_prune  # noqa: F401
from flow_assets.cli import lifecycle as _lifecycle  # noqa: F401
from flow_assets.cli import rows as _rows  # noqa: F401
from flow_assets.cli import tests as _tests  # noqa: F401
from flow_assets.cli.app import App, key_values, pass_app
from flow_assets.cli.failures import exit_code_of
from flow_assets.cli.options import engine_option
from flow_assets.cli.plan import plan
from flow_assets.common.garbage import collect_rarely

_ASSIGNMENTS: dict[str, Any] = {"multiple": True, "metavar": "KEY=VALUE", "callback": key_values}
_LOG_LEVELS = click.Choice(["ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"], case_sensitive=False)


@click.group(
    invoke_without_command=True,
    no_args_is_help=True,
    subcommand_metavar="COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("-f", "--project", "path", type=click.Path(), default=".", help="The project's folder, or its file.")
@click.option("-P", "--profile", "profiles", multiple=True, metavar="NAME", help="Activate a profile.")
@click.option("-D", "--env", "environment", help="Set a variable.", **_ASSIGNMENTS)
@click.option("--conf", "config", help="Set a Spark or Flowman setting.", **_ASSIGNMENTS)
@click.option("--label", "labels", help="Record a label with each run.", **_ASSIGNMENTS)
@click.option("--lenient", is_flag=True, help="Let NULLs, repeated keys and lost values pass as counted warnings.")
@engine_option
@click.option("--spark-master", metavar="URL", help="local[*], spark://, yarn, k8s://, or sc:// for Spark Connect.")
@click.option("--spark-name", metavar="NAME", help="The Spark application's name.")
@click.option("--spark-logging", type=_LOG_LEVELS, metavar="LEVEL", help="Spark's log level, such as WARN.")
@click.option("-X", "--verbose", is_flag=True, help="Show Spark's and Dagster's logs, and traces.")
@click.option("-XX", "--debug", is_flag=True, help="The same, with Spark at level INFO.")
@click.option("-B", "--batch-mode", is_flag=True, help="Plain lines, even on a terminal.")
@click.option("--info", is_flag=True, help="First show the variables and settings.")
@click.version_option(None, "-v", "--version", package_name="flow-assets", prog_name="flow-assets")
@pass_app
def cli(app: App, /, **options: Any) -> None:
    """Builds a Flowman project as Dagster assets: verified before publishing, and only where out of date."""
    app.path, app.profiles, app.environment = options["path"], options["profiles"], options["environment"]
    app.labels, app.lenient_flag, app.plain = options["labels"], options["lenient"], options["batch_mode"]
    app.verbose = options["verbose"] or options["debug"]
    master = options["spark_master"] or ""
    spark = {
        "spark.remote" if master.startswith("sc://") else "spark.master": master,
        "spark.app.name": options["spark_name"],
        "spark.log.level": options["spark_logging"] or ("INFO" if options["debug"] else None),
    }
    app.config = options["config"] | {key: value for key, value in spark.items() if value}
    if options["info"]:
        inspection.show_info(app)
    elif (context := click.get_current_context()).invoked_subcommand is None:
        context.fail("Missing command.")


for _command in (*groups.ALL, plan, project.check, project.ui, demo.demo, engine.engine, reference.schema):
    cli.add_command(_command)
for _command in (reference.reference, inspection.info, inspection.version, init.init, shell.shell):
    cli.add_command(_command)
cli.add_command(completion.completion)
cli.add_command(groups.relation, "model")
completion.complete_names_in_groups()
completion.complete_names(plan, "job")
completion.complete_names(engine.compare, "job")


def run(arguments: Sequence[str] | None = None) -> int:
    app = App()
    return exit_code_of(app, lambda: cli.main(arguments, "flow-assets", standalone_mode=False, obj=app))


def main() -> NoReturn:
    # So that a scheduler's polite stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    collect_rarely()
    code = run()
    # Otherwise Python would look through all objects at exit.
    gc.freeze()
    sys.exit(code)
