"""Exports the runs that the history lacks."""

import logging

from flow_assets.history.pending import PendingRuns
from loader.project import Project

log = logging.getLogger(__name__)


def catch_up(project: Project) -> None:
    """Imports Dagster only if a run is outstanding, and starts no Spark. A failure only warns."""
    try:
        if any(PendingRuns.of(project).outstanding()):
            from flow_assets.orchestration.cli_instance import open_instance
            from flow_assets.orchestration.exporting import Exporter

            with open_instance(project) as instance:
                problems = Exporter(project, instance).catch_up()
        else:
            problems = []
    except Exception as error:
        problems = [f"the history may lack some runs, which are added later: {error}"]
    for problem in problems:
        log.warning(problem)
