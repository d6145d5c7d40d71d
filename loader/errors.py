"""Errors that say where, what and what to do."""

import difflib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from loader.secrets import redact


@dataclass(frozen=True)
class Location:
    """A line of a project file."""

    file: str
    line: int

    def __str__(self) -> str:
        below_cwd = self.file.startswith(os.getcwd() + os.sep)
        return f"{os.path.relpath(self.file) if below_cwd else self.file}:{self.line}"


class FlowAssetsError(Exception):
    """Base of every error that is meant for a user, and shown without a trace."""

    def __init__(
        self,
        message: str,
        *,
        location: Location | None = None,
        entity: str | None = None,
        hint: str | None = None,
    ) -> None:
        super().__init__(redact(message))
        self.message = redact(message)
        self.location = location
        self.entity = entity
        self.hint = hint

    def __str__(self) -> str:
        parts = [str(part) for part in (self.location, self.entity, self.message) if part]
        return redact(": ".join(parts) + (f"\n  {self.hint}" if self.hint else ""))

    @property
    def identity(self) -> object:
        """Equal for two reports of one mistake."""
        return str(self)


class ProjectError(FlowAssetsError):
    """The project's definitions, or the arguments given to them, are wrong."""


class Missing(ProjectError):
    """A name that nothing defines."""


class Unconfigured(ProjectError):
    """A definition waits for a value that only some users give. What needs it is left out until it is asked for."""


class Undecided(ProjectError):
    """A name that hangs on a job parameter, which has no value yet."""

    def __init__(self, what: str, location: Location | None = None, entity: str | None = None) -> None:
        hint = "Give the parameter a default, which the asset graph is drawn with."
        super().__init__(f"{what} depends on a job parameter", location=location, entity=entity, hint=hint)


class Cycle(ProjectError):
    """Definitions that need each other. `path` ends where it starts."""

    def __init__(
        self,
        category: str,
        path: Sequence[str],
        location: Location | None = None,
        entity: str | None = None,
        *,
        problem: str | None = None,
        hint: str | None = None,
    ) -> None:
        message = f"{problem or f'{category}s form a cycle'}: {' -> '.join(path)}"
        super().__init__(message, location=location, entity=entity, hint=hint)
        self.category, self.path = category, path

    @property
    def identity(self) -> object:
        return self.category, frozenset(self.path)


class ProjectErrors(ProjectError):
    """Several independent mistakes, found in one pass."""

    def __init__(self, errors: Sequence[FlowAssetsError]) -> None:
        self.errors = distinct(errors)
        super().__init__("\n".join(str(error) for error in self.errors))


def distinct(errors: Iterable[FlowAssetsError]) -> list[FlowAssetsError]:
    """Flatten groups, and keep one of each mistake."""
    flat = (e for item in errors for e in (item.errors if isinstance(item, ProjectErrors) else [item]))
    first: dict[object, FlowAssetsError] = {}
    for error in flat:
        first.setdefault(error.identity, error)
    return list(first.values())


def raise_all(errors: Sequence[FlowAssetsError]) -> None:
    if errors:
        raise errors[0] if len(errors) == 1 else ProjectErrors(errors)


# These two are classes since they surround every value that is read, and a generator costs several times more.
class located:
    """Give errors from the block the place that they lack."""

    def __init__(self, location: Location | None, entity: str | None = None) -> None:
        self._location, self._entity = location, entity

    def __enter__(self) -> None:
        return None

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            return
        location, entity = self._location, self._entity
        if isinstance(error, RecursionError):
            # Nestings of several sorts, each within its limit, can still fill Python's stack together.
            hint = "Split it into several definitions."
            raise ProjectError("this is nested too deeply", location=location, entity=entity, hint=hint) from error
        if isinstance(error, FlowAssetsError) and not isinstance(error, ProjectErrors):
            error.location = error.location or location
            error.entity = error.entity or entity


class collected:
    """Append the block's error to `errors` and carry on."""

    def __init__(self, errors: list[FlowAssetsError]) -> None:
        self._errors = errors

    def __enter__(self) -> None:
        return None

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, FlowAssetsError):
            return False
        self._errors.append(error)
        return True


def suggest(value: str, choices: Iterable[str]) -> str | None:
    """A hint with the closest choice, or else with the choices."""
    by_case = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(value.lower(), by_case, n=1, cutoff=0.7):
        return f"Did you mean '{by_case[close[0]]}'?"
    return f"Known: {some(sorted(by_case.values()), 15)}." if by_case else None


def some(items: Sequence[str], limit: int = 3) -> str:
    """The first few items, and how many follow."""
    rest = len(items) - limit
    return ", ".join(items[:limit]) + (f" and {rest:,} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
