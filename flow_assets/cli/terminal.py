"""Sends results to standard output, progress and warnings to standard error, and library output to a log."""

import atexit
import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from flow_assets.common.output_redaction import RedactingPipe
from flow_assets.common.state_folder import keeping_state, prepare_state_folder
from loader.secrets import redact

_UNLIMITED = 10_000


def _console(descriptor: int) -> Console:
    # A copy, which still reaches the user once the descriptor itself leads to the log.
    file = os.fdopen(os.dup(descriptor), "w", buffering=1, encoding="utf-8", errors="replace")
    return Console(file=file, markup=False, highlight=False, emoji=False, width=None if file.isatty() else _UNLIMITED)


def printable(text: str) -> str:
    """Masks secrets and escapes control characters, so that data cannot steer the terminal."""
    return "".join(char if char.isprintable() or char in "\n\t" else repr(char)[1:-1] for char in redact(text))


class Terminal(logging.Handler):
    def __init__(self, verbose: bool, plain: bool) -> None:
        super().__init__(logging.WARNING)
        self.out, self.err = _console(1), _console(2)
        self.verbose = verbose
        self.is_live = self.err.is_terminal and not (verbose or plain)
        self.log_file: IO[str] | None = None
        self._said: set[str] = set()
        self._pipe: RedactingPipe | None = None
        for name in ("loader", "flow_assets"):
            logging.getLogger(name).addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.warn(record.getMessage())

    def print(self, text: str) -> None:
        self.out.print(printable(text), soft_wrap=True)

    def data(self, text: str) -> None:
        """Prints data unchanged to a pipe or file, and escaped to a terminal."""
        self.out.file.write((printable(text) if self.out.is_terminal else text) + "\n")

    def say(self, text: str, prefix: str = "", style: str = "") -> None:
        self.err.print(Text.assemble((prefix, style), printable(text)), soft_wrap=True)

    def warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text, "warning: ", "yellow")

    def forget_warnings(self) -> None:
        self._said.clear()

    def error(self, text: str) -> None:
        self.say(text, "error: ", "bold red")

    @property
    def can_ask(self) -> bool:
        return bool(sys.stdin and sys.stdin.isatty())

    def confirms(self, question: str) -> bool:
        self.err.print(f"{question} [y/N] ", end="")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str | Text]], numeric: Sequence[str] = ()) -> None:
        table = Table(box=box.SIMPLE_HEAD if self.out.is_terminal else None, pad_edge=False, show_edge=False)
        for name in header:
            table.add_column(name, justify="right" if name in numeric else "left", overflow="fold")
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
        with self.out.capture() as captured:
            self.out.print(table)
        self.out.file.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))

    def open_log(self, state: Path) -> IO[str] | None:
        """Opens this command's log file. Returns None with -X, which sends everything to the terminal."""
        if self.log_file is None and not self.verbose:
            with keeping_state(state):
                prepare_state_folder(state)
                (state / "logs").mkdir(exist_ok=True)
                self.log_file = (state / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log").open("a")
        return self.log_file

    def redirect_output(self, state: Path) -> None:
        """Redirects standard output and error to the log for good, since the JVM inherits the descriptors."""
        log = self.open_log(state)
        sys.stdout.flush()
        sys.stderr.flush()
        if self._pipe is None:
            self._pipe = RedactingPipe(log.fileno() if log else 2, printable)
            atexit.register(self._pipe.close)
        for descriptor in (1, 2):
            os.dup2(self._pipe.entry, descriptor)
        traces = logging.getLogger("flow_assets.trace")
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Redacting())
        traces.handlers, traces.propagate = [handler], False
        traces.setLevel(logging.DEBUG)

    @contextmanager
    def unredirected(self) -> Iterator[None]:
        """Lets the processes that start in the block write to the user."""
        before = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        try:
            os.dup2(self.out.file.fileno(), 1)
            os.dup2(self.err.file.fileno(), 2)
            yield
        finally:
            for descriptor, copy in before.items():
                os.dup2(copy, descriptor)
                os.close(copy)

    @contextmanager
    def status(self, text: str) -> Iterator[None]:
        if self.is_live:
            with self.err.status(Text(text)):
                yield
        else:
            self.say(text)
            yield


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
