"""What is known of a run before it does anything."""

import getpass
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from loader.phases import Phase
from loader.project import Project
from loader.secrets import MASK, is_secret_name, redact
from loader.templating import to_text


@dataclass(frozen=True)
class RunDetails:
    """A run's metadata. It is masked in the run's own process, since the exporter may not know the secrets."""

    project: str
    job: str | None
    trigger: str
    user: str
    profiles: list[str]
    labels: dict[str, str]
    run_phase: str = Phase.BUILD.value
    parameters: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, project: Project, job: str, trigger: str, labels: Mapping[str, str]) -> Self:
        """`labels` rank above those of `assets.yml`."""
        profiles = list(project.overrides.profiles)
        return cls(project.name, job or None, trigger, _user(), profiles, masked({**project.settings.labels, **labels}))

    def for_targets(self) -> dict[str, object]:
        """Returns the details for a target's observation, which has parameters of its own."""
        return {name: value for name, value in vars(self).items() if name != "parameters"} | {"job": self.job or ""}


def shown_arguments(arguments: Mapping[str, object]) -> dict[str, str]:
    return masked({name: to_text(value) for name, value in arguments.items()})


def masked(values: Mapping[str, str]) -> dict[str, str]:
    return {storable(name): MASK if is_secret_name(name) else storable(values[name]) for name in sorted(values)}


def storable(text: str) -> str:
    """Masks secrets and escapes invalid UTF-8, which a command line or a file name may hold."""
    return redact(text).encode(errors="backslashreplace").decode()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return str(os.getuid())
