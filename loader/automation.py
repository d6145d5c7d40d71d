"""Checks the sensors, schedules, freshness rules and history of `assets.yml` against the project."""

from collections.abc import Container
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from loader.catalog import MAIN_JOB
from loader.errors import FlowAssetsError, ProjectError, collected, located, suggest
from loader.given_values import FromEnvironment
from loader.jobs import Arguments, Job
from loader.partitioning import Calendar, Dimension
from loader.project import Project
from loader.secrets import holds_login, is_known_secret, is_secret_name
from loader.settings import Placed, ScheduleSettings, Trigger, WindowChoice


def automation_mistakes(project: Project) -> list[FlowAssetsError]:
    errors: list[FlowAssetsError] = []
    settings, targets = project.settings, project.definitions["target"]
    for name, sensor in settings.sensors.items():
        with collected(errors), located(sensor.origin.location):
            given_arguments(project.job(name), sensor)
    for schedule in settings.schedules.values():
        with collected(errors), located(schedule.origin.location):
            scheduled_arguments(project, schedule, datetime.now(UTC), set())
    for name, rule in settings.freshness.items():
        if name not in targets:
            errors.append(rule.error(f"there is no target '{name}'", suggest(name, targets)))
    for relation in settings.history.relations().values():
        with collected(errors), located(relation.location):
            project.scope().entity("relation", str(relation))
    return errors


def given_arguments(job: Job, trigger: Trigger) -> Arguments:
    """Parses a trigger's arguments, except those that come from environment variables."""
    arguments: Arguments = {}
    for name, value in trigger.parameters.items():
        with located(value.location if isinstance(value, Placed) else value.origin.location):
            if isinstance(value, FromEnvironment):
                job.parameter(name)
                continue
            is_secret = job.parameters[name].is_secret if name in job.parameters else is_secret_name(name)
            if is_secret or holds_login(value) or is_known_secret(value):
                hint = "Write {env: NAME}, with the name of an environment variable that holds the value."
                raise ProjectError(f"'{name}' is a secret, and Dagster stores and shows a run's parameters", hint=hint)
            arguments |= job.parse_arguments({name: str(value)})
    return arguments


def given_by_environment(trigger: Trigger) -> dict[str, FromEnvironment]:
    return {name: value for name, value in trigger.parameters.items() if isinstance(value, FromEnvironment)}


def refuse_keys_from_environment(trigger: Trigger, partitions: Container[str]) -> None:
    for name, value in given_by_environment(trigger).items():
        if name in partitions:
            raise value.error(f"'{name}' is a partition key, which Dagster stores", "Write its value.")


def scheduled_job(project: Project, schedule: ScheduleSettings) -> Job:
    with located(schedule.job.location if schedule.job else schedule.origin.location):
        return project.job(str(schedule.job or MAIN_JOB))


def scheduled_arguments(project: Project, schedule: ScheduleSettings, due: datetime, partitions: set[str]) -> Arguments:
    """The arguments of the run that is `due`, without plain defaults. `partitions` follow the clock despite theirs."""
    job = scheduled_job(project, schedule)
    arguments = given_arguments(job, schedule)
    for name, parameter in job.parameters.items():
        dimension = Dimension.of(parameter, project.settings.partitions.get(name))
        if isinstance(given := schedule.parameters.get(name), Placed):
            with located(given.location):
                dimension.key(arguments[name])
        elif given:
            continue
        elif dimension.calendar and (name in partitions or parameter.default is None):
            key = dimension.key(_moment(dimension.calendar, schedule, due))
            arguments[name] = dimension.value(key, parameter)
        elif parameter.default is None:
            raise schedule.error(f"the parameter '{name}' of {job.label} has no value", "Set it under 'parameters'.")
    return arguments


def _moment(calendar: Calendar, schedule: ScheduleSettings, due: datetime) -> datetime:
    # Just after midnight in Berlin, "today" is Berlin's, although UTC has not got there yet.
    by_date = calendar.step.years or calendar.step.months or calendar.step.days
    moment = due.astimezone(ZoneInfo(schedule.timezone) if by_date else UTC).replace(tzinfo=UTC)
    return moment - calendar.step if schedule.partition is WindowChoice.PREVIOUS else moment
