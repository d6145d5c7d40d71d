"""Names and run config for sensors and schedules."""

from collections.abc import Mapping
from typing import Any

from flow_assets.orchestration.parameters import as_config
from flow_assets.orchestration.resources import run_config
from flow_assets.watching.cursor import short_hash
from loader.assets import identifier
from loader.given_values import FromEnvironment
from loader.project import Project
from loader.settings import Trigger


def dagster_name(project: Project, name: str, role: str) -> str:
    """Returns a name that is unique in a deployment, even where two names differ only in punctuation."""
    text = f"{project.name}__{name}__{role}"
    return text if identifier(text) == text else f"{identifier(text)}_{short_hash(text) % 16**6:06x}"


def forwarding_job_name(project: Project) -> str:
    return dagster_name(project, "history", "send")


def automatic_config(
    project: Project, trigger: Trigger, parameters: Mapping[str, str | FromEnvironment]
) -> dict[str, Any]:
    share = project.settings.min_share if trigger.min_share is None else trigger.min_share
    return run_config(project, min_share=float(share), parameters=as_config(parameters))
