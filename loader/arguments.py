"""Tells what a job's arguments add to a rendered text, by rendering it again with others in their place."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from loader.errors import ProjectError
from loader.templating.unknown import PLACEHOLDER, placeholder

if TYPE_CHECKING:
    from loader.scope import Scope


def text_arguments(scope: "Scope") -> dict[str, str]:
    """Returns the text arguments, the longest first, since one may contain another."""
    texts = [(name, value) for name, value in scope.run.arguments.items() if isinstance(value, str)]
    return dict(sorted(texts, key=lambda item: -len(item[1])))


def with_changed_texts(scope: "Scope", change: Callable[[str], str]) -> "Scope":
    """Changes the job's arguments, and those of templates and imports, which may have one inside a longer text."""

    def changed(value: object) -> object:
        return change(value) if isinstance(value, str) else value

    def later(get: Callable[[], object]) -> Callable[[], object]:
        return lambda: changed(get())

    return replace(
        scope,
        arguments={name: changed(value) for name, value in scope.arguments.items()},
        passed={name: later(get) for name, get in scope.passed.items()},
        outer=scope.outer and with_changed_texts(scope.outer, change),
    )


def render_path(template: str, scope: "Scope") -> str:
    """Refuses an argument that leads out of the folder that stands before it. One that starts the path is free."""
    path = scope.render(template)
    defaults = scope.job.defaults() if scope.job else {}
    for name, text in text_arguments(scope).items():
        if text == defaults.get(name) or not (".." in _steps(text) or text.strip().endswith(".") or not _steps(text)):
            continue
        shape = with_changed_texts(scope, partial(_marked, text, placeholder(name))).render(template)
        if start := re.match(rf"\s*(?:\w+:/*)?(?={re.escape(placeholder(name))})", shape):
            shape = start[0] + shape[start.end() :].replace(placeholder(name), text, 1)
        # What is computed from an argument, as by an `#if`, may well come out empty.
        least = _steps(PLACEHOLDER.sub(lambda match: "" if match[2] else match[0], shape))
        if _steps(path).count("..") > _steps(shape).count("..") or len(_steps(path)) < len(least):
            raise ProjectError(
                f"with {name}='{text}', the path {path.strip()} leaves the place that is meant for it",
                hint="Give a plain name. To choose any folder, start the path with the parameter, or use -D.",
            )
    return path


def _steps(path: str) -> list[str]:
    return [step for step in map(str.strip, path.split("/")) if step not in ("", ".")]


def _marked(text: str, mark: str, value: str) -> str:
    if value == text:
        return mark
    if ".." in text:
        return value.replace(text, mark)
    # A dot or a slash is in most paths, so it counts only as a step of its own.
    return re.sub(rf"(?<=[^:/]/){re.escape(text)}(?=/|$)", mark, value) if text else value
