"""Turns a report into metrics, under the names that the history and the observations use."""

import math
from collections.abc import Iterator

from flow_assets.core.metrics.meter import OUT
from flow_assets.core.metrics.report import BuildReport, Metric, Status
from loader.phases import Phase
from loader.secrets import redact


def metrics_of(report: BuildReport) -> list[Metric]:
    """Return a report's metrics. A skipped target has none: they belong to the run that did the work."""
    if report.status in (Status.SKIPPED, Status.NOT_RUN):
        return []
    return [metric for metric in _all(report) if math.isfinite(metric.value)]


def _all(report: BuildReport) -> Iterator[Metric]:
    if report.started and report.ended:
        yield Metric(None, f"phase.{report.phase}.time", round((report.ended - report.started).total_seconds(), 3))
    for step, seconds in report.seconds.items() if report.phase is Phase.BUILD else ():
        yield Metric(None, f"phase.build.{step}.time", round(seconds, 3))
    if report.status is Status.BUILT and report.rows is not None:
        yield Metric(None, OUT, report.rows)
    for stage, figures in report.stages.items():
        yield from (Metric(stage, name, value) for name, value in figures.items())
    for finding in report.findings:
        yield Metric(report.sink, f"check.{finding.name}.passed", int(finding.passed))
        if finding.failing is not None:
            yield Metric(report.sink, f"check.{finding.name}.failing", finding.failing)
    for each in report.measurements:
        yield Metric(each.stage, redact(f"measure.{each.name}{_braced(each.row)}"), each.value)


def _braced(labels: dict[str, str]) -> str:
    return "{" + ",".join(f"{key}={value}" for key, value in labels.items()) + "}" if labels else ""
