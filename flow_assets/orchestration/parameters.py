"""Job parameters in run config. Dagster stores that as plain text, so a secret is given there as `{env: NAME}`."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, cast

import dagster as dg

from loader.assets import as_text
from loader.given_values import FromEnvironment
from loader.jobs import Arguments, Job, Parameter, argument_from_environment
from loader.secrets import holds_login, is_variable_name, redact
from loader.templating import to_text

_ENV = "env"


def config_fields(parameters: Iterable[Parameter]) -> dict[str, dg.Field]:
    """One field serves all jobs that have a parameter of its name."""
    fields = {}
    for parameter in sorted(parameters, key=lambda parameter: parameter.is_secret):
        remark = "A secret: give {env: NAME}, with the name of an environment variable." * parameter.is_secret
        fields[parameter.name] = dg.Field(
            {_ENV: str} if parameter.is_secret else dg.Any,
            is_required=False,
            description=" ".join(filter(None, [as_text(parameter.description), remark])) or None,
        )
    return fields


def refuse_secrets(given: Mapping[str, Any]) -> None:
    """Refuses the secrets that the fields' types let through. No message quotes the value."""
    for name, value in given.items():
        if not isinstance(value, Mapping):
            problem = holds_login(to_text(value)) and "holds a password or token, and Dagster stores run config as text"
        else:
            is_name = list(value) == [_ENV] and is_variable_name(to_text(value[_ENV]))
            problem = not is_name and "does not name an environment variable"
        if problem:
            remedy = "Put the value into an environment variable, and write {env: NAME}."
            raise cast(Any, dg.DagsterInvalidConfigError)(f"The parameter '{name}' {problem}. {remedy}", [], None)


def resolved(given: Mapping[str, Any]) -> dict[str, object]:
    """Replaces each `{env: NAME}` with the variable's value, and has that value masked."""
    return {
        name: argument_from_environment(name, value[_ENV]) if isinstance(value, Mapping) else value
        for name, value in given.items()
    }


def as_config(given: Mapping[str, str | FromEnvironment]) -> dict[str, object]:
    return {name: str(value) if isinstance(value, str) else {_ENV: value.env} for name, value in given.items()}


def repeatable(job: Job, arguments: Arguments) -> dict[str, object]:
    """The command line's arguments as run config, with which the UI can repeat the run."""
    stored: dict[str, object] = {}
    defaults = job.defaults()
    for name, value in arguments.items():
        text = to_text(value)
        if not job.parameters[name].is_secret and redact(text) == text:
            stored[name] = text
        elif name not in defaults or value != defaults[name]:
            # Left out, it would become the default in silence.
            stored[name] = {_ENV: _variable_for(name, text)}
    return stored


def _variable_for(parameter: str, text: str) -> str:
    """Names the environment variable that holds the value, or else one that the user can set."""
    holding = (name for name, value in os.environ.items() if text and value == text and is_variable_name(name))
    return min(holding, default="FLOW_ASSETS_ARG_" + re.sub(r"\W", "_", parameter.upper(), flags=re.ASCII))
