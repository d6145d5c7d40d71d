"""Reads the shell's lines, from a terminal or a pipe, and runs them."""

import logging
import re
import shlex
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path

import click
from click.shell_completion import ShellComplete, split_arg_string
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.output import create_output

from flow_assets.cli.app import App, Exit
from flow_assets.cli.failures import exit_code_of
from flow_assets.cli.shell import Quit
from flow_assets.common.errors import BuildError
from flow_assets.common.state_folder import prepare_state_folder, state_folder
from loader.phases import Phase
from loader.secrets import is_secret_name, redact

log = logging.getLogger(__name__)
_RAW = re.compile(
    r"(?:(eval)|((?:history\s+)?sql"
    r"(?:\s+(?:(?:-n\s*|--limit[=\s]\s*)\d\S*|-(?:c|nh|h)|--(?:csv|no-header|help))(?!\S))*))(?:\s+(.*))?",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_PHASES = {*Phase, "migrate"}
# These write to standard output, which leads to the log once Spark has started.
_PRINT_PLAINLY = ("reference", "schema")


def split_line(line: str) -> list[str]:
    """As a POSIX shell would, but the text of `sql` and `eval` stays as it is, less quotes around all of it."""
    if raw := _RAW.fullmatch(line := line.strip()):
        words, text = (raw[1] or raw[2]).split(), raw[3]
        if text in (None, "-h", "--help"):
            return line.split()
        # As it is typed outside the shell, with the options last.
        if words[0] == "history" and (quoted := _QUOTED.match(text)) and text[quoted.end() :].lstrip().startswith("-"):
            return [*words, *text[quoted.end() :].split(), "--", quoted[0][1:-1]]
        return [*words, "--", text[1:-1] if _QUOTED.fullmatch(text) else text]
    try:
        return [] if line.startswith("#") else shlex.split(line)
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None


def descend(context: click.Context, words: Sequence[str]) -> tuple[click.Context, list[str]]:
    """The command that the first words name, and the other words."""
    rest = list(words)
    while rest and isinstance(group := context.command, click.Group) and rest[0] in group.commands:
        context = click.Context(group.commands[rest[0]], context, rest.pop(0))
    return context, rest


class Repl:
    def __init__(self, app: App, commands: click.Group) -> None:
        self._app, self._commands = app, commands
        self._is_terminated = False
        _ = app.project

    def interact(self) -> int:
        terminal = self._app.terminal
        # Standard output leads to the log once Spark has started.
        screen = terminal.out if terminal.out.is_terminal else terminal.err
        session: PromptSession[str] = PromptSession(
            history=_history(state_folder(self._app.project)),
            completer=LineCompleter(self._app, self._commands),
            complete_while_typing=False,
            auto_suggest=AutoSuggestFromHistory(),
            output=create_output(screen.file),  # type: ignore[arg-type]
        )
        terminal.say("Type help for the commands, Tab to complete, and exit to leave.")
        with self._session(), suppress(EOFError):
            while not self._is_terminated:
                with suppress(KeyboardInterrupt):
                    # Several lines may be pasted at once.
                    for _ in self._run_all(session.prompt(self._prompt()).splitlines()):
                        pass
        return Exit.INTERRUPTED if self._is_terminated else Exit.SUCCESS

    def run_script(self, lines: Iterable[str]) -> int:
        """The highest exit code of its commands."""
        worst = 0
        with self._session():
            for code in self._run_all(lines):
                worst = max(worst, code)
        return worst

    def _run_all(self, lines: Iterable[str]) -> Iterator[int]:
        """A backslash at the end continues a line. An interruption drops the lines that are left."""
        started = ""
        for line in lines:
            if line.rstrip("\r\n").endswith("\\"):
                started += line.rstrip("\r\n")[:-1] + "\n"
                continue
            yield (code := self._run(started + line))
            started = ""
            if code == Exit.INTERRUPTED:
                return
        yield self._run(started)

    def _terminate(self, *_: object) -> None:
        self._is_terminated = True
        raise KeyboardInterrupt

    @contextmanager
    def _session(self) -> Iterator[None]:
        before = signal.signal(signal.SIGTERM, self._terminate)
        try:
            with suppress(Quit):
                yield
        finally:
            signal.signal(signal.SIGTERM, before)
            self._app.forget_cached()

    def _prompt(self) -> str:
        entered = self._app.entered
        inside = [f"/{'' if entered.job else 'test '}{entered.name}", *entered.words] if entered else []
        return redact(self._app.project.name + " ".join(inside)) + "> "

    def _run(self, line: str) -> int:
        lenient = self._app.lenient_flag
        self._app.terminal.forget_warnings()
        try:
            return exit_code_of(self._app, partial(self._invoke, line))
        finally:
            self._app.lenient_flag = lenient
            # A Dagster run leaves its own handler behind.
            signal.signal(signal.SIGTERM, self._terminate)

    def _invoke(self, line: str) -> int | None:
        if not (words := split_line(line)):
            return None
        root = click.Context(self._commands, info_name="", obj=self._app, **self._commands.context_settings)
        named, rest = descend(root, words)
        if named is root:
            raise click.UsageError(f"No such command '{words[0]}'. Type help for a list.")
        if named.info_name in _PHASES and words[0] != "mapping":
            self._before_phase()
        # Help is printed while the words are parsed.
        with redirect_stdout(self._app.terminal.out.file):
            context = named.command.make_context(named.info_name, rest, named.parent)
        with context, redirect_stdout(self._app.terminal.out.file if words[0] in _PRINT_PLAINLY else sys.stdout):
            code: int | None = named.command.invoke(context)
        return code

    def _before_phase(self) -> None:
        if (entered := self._app.entered) and not entered.job:
            hint = f"Run 'test run {entered.name}', or 'test leave' first."
            raise BuildError("inside a test, this command would work on the real data", hint=hint)
        self._app.forget_cached()


class _SecretFreeHistory(FileHistory):
    def store_string(self, string: str) -> None:
        has_secret = redact(string) != string or any(map(is_secret_name, re.findall(r"([\w.-]+)=", string)))
        if not has_secret:
            with suppress(OSError):
                super().store_string(string)


def _history(state: Path) -> History:
    file = state / "shell-history"
    try:
        prepare_state_folder(state)
        file.touch(0o600)
    except OSError as error:
        log.warning("cannot keep the history in %s: %s", file, error.strerror)
        return InMemoryHistory()
    return _SecretFreeHistory(file)


class LineCompleter(Completer):
    def __init__(self, app: App, commands: click.Group) -> None:
        self._app = app
        self._click = ShellComplete(commands, {"obj": app}, "", "")

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor.lstrip()
        start = re.split(r"\s", text)[-1]
        words = split_arg_string(text.removesuffix(start))
        if words[:1] == ["eval"]:
            scope, start = self._app.scope(), re.split(r"\W", text)[-1]
            names = sorted({*scope.variables, *scope.arguments})
        elif words[:1] == ["sql"] and not start.startswith("-"):
            names, start = self._app.names("mapping"), re.split(r"\W", text)[-1]
        elif words[:2] == ["history", "sql"] and not start.startswith("-"):
            from flow_assets.history.tables import TABLES

            names = sorted({*TABLES, "day", *(column for table in TABLES.values() for column in table.names)})
            start = re.split(r"\W", text)[-1]
        else:
            items = self._click.get_completions(words[1:] if words[:1] == ["help"] else words, start)
            if any(item.type in ("file", "dir") for item in items):
                yield from PathCompleter(expanduser=True).get_completions(Document(start), complete_event)
            else:
                yield from (Completion(item.value, -len(start), display_meta=item.help) for item in items)
            return
        yield from (Completion(name, -len(start)) for name in names if name.startswith(start))
