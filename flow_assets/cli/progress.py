"""Shows builds as they go, and the table that closes a command."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from flow_assets.build.lifecycle.phases import LEFT_TO_BUILD
from flow_assets.cli.terminal import Terminal, printable
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Progress
from flow_assets.storage.build_record import Severity
from flow_assets.storage.transfers import Transfer
from loader.errors import counted

_DOING = {"start": "starting the engine", "stage": "writing", "verify": "verifying", "publish": "publishing"}
_STYLES = {
    Status.BUILT: "green",
    Status.VERIFIED: "green",
    Status.CREATED: "green",
    Status.TRUNCATED: "yellow",
    Status.DESTROYED: "yellow",
    Status.WITH_ERRORS: "yellow",
    Status.FAILED: "bold red",
    Status.CANCELLED: "red",
}


class TerminalProgress(Progress):
    """One moving line on a terminal; in a pipe, a plain line when a build starts and when it ends."""

    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.reports: list[BuildReport] = []
        self.has_failure = False
        self._doing, self._since = "planning", time.monotonic()
        self._current: int | None = None
        self._transfer: Transfer | None = None
        self._spinner = Spinner("dots")
        self._live = Live(
            console=terminal.err,
            get_renderable=self._line,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        if self.terminal.is_live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def _line(self) -> RenderableType:
        self._spinner.update(text=Text.assemble(self._doing, (f"  {time.monotonic() - self._since:.0f} s", "dim")))
        if (transfer := self._transfer) is None or transfer.is_over:
            return self._spinner
        row = Table.grid(padding=(0, 1))
        amount = f"{decimal(transfer.moved)} of {decimal(transfer.size)}"
        row.add_row(
            f"  {transfer.verb} {counted(transfer.files, 'file')}",
            ProgressBar(transfer.size, transfer.moved, 30),
            amount,
        )
        return Group(self._spinner, row)

    def transferring(self, transfer: Transfer) -> None:
        self._transfer = transfer
        if not self._live.is_started:
            self.terminal.say(
                f"{self._doing}: {transfer.verb} {counted(transfer.files, 'file')}, {decimal(transfer.size)}"
            )

    def doing(self, text: str) -> None:
        self._doing = printable(text)
        # A short stage would fall between two of the timed redraws.
        if self._live.is_started:
            self._live.refresh()

    def show(self, text: str) -> None:
        self.terminal.print(text)

    def phase(self, report: BuildReport, name: str) -> None:
        if name not in _DOING:
            return
        if self._current != id(report):
            self._current, self._since = id(report), time.monotonic()
            if not self._live.is_started:
                self.terminal.say(f"{report.label}: started" + (f" ({report.reason})" if report.reason else ""))
        self.doing(f"{report.label}: {_DOING[name]}")

    def finished(self, report: BuildReport) -> None:
        if report.reason == LEFT_TO_BUILD:
            return
        self.reports.append(report)
        self.has_failure |= not report.status.is_good
        self._doing, self._since, self._current = "recording", time.monotonic(), None
        rows = f", {counted(report.rows, 'row')}" if report.rows is not None and report.status.is_good else ""
        reason = f" ({report.reason})" if report.reason and report.status is not Status.FAILED else ""
        self.terminal.say(
            f"{rows}{reason}", printable(f"{report.label}: {report.status}"), _STYLES.get(report.status, "dim")
        )
        for finding in report.findings:
            if not finding.passed and not finding.blocks and report.status is not Status.SKIPPED:
                fate = "; they are set aside as rejects" if finding.severity is Severity.REJECT else ""
                self.terminal.warn(f"{report.label}: check {finding.name}: {finding.message}{fate}")
        if report.error:
            self.terminal.error(str(report.error))


def engine_cell(name: str, reason: str | None) -> str:
    return f"{name} ({reason})" if reason else name


def closing_table(terminal: Terminal, reports: Sequence[BuildReport]) -> None:
    rows: list[list[str | Text]] = [
        [
            report.target,
            report.partition or "-",
            Text(report.status, _STYLES.get(report.status, "dim")),
            f"{report.rows:,}" if report.rows is not None and report.status.is_good else "-",
            f"{report.total_seconds:.1f} s" if report.seconds else "-",
            engine_cell(report.engine.name, report.engine.reason) if report.engine else "-",
        ]
        for report in reports
    ]
    if rows:
        terminal.table(["target", "partition", "status", "rows", "time", "engine"], rows, numeric=["rows", "time"])
