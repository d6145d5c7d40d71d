"""Passes a build's warnings on to the log topics of its relations."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.relations.subscription import Topic
from flow_assets.engines.spark.errors import explain
from loader.secrets import redact

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget

log = logging.getLogger(__name__)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.texts.append(record.getMessage())


@contextmanager
def forwarding_warnings(target: WritingTarget, report: BuildReport) -> Iterator[None]:
    relations = (read.relation for read in [target.output(), *target.reads()])
    logs = {place: each for each in relations if isinstance(each, Topic) and (place := each.warning_log())}
    collector, logger, failure = _Collector(), logging.getLogger("flow_assets"), []
    logger.addHandler(collector)
    try:
        yield
    except Exception as error:
        failure = [("error", explain(error).message)] if logs else []
        raise
    finally:
        logger.removeHandler(collector)
        # The findings of a skipped build are those of an earlier one.
        failed = [f for f in report.findings if not (f.passed or f.blocks)] if report.sink else []
        warnings = dict.fromkeys([*collector.texts, *(f"{finding.name}: {finding.message}" for finding in failed)])
        entries = [(level, redact(text)) for level, text in [*(("warning", text) for text in warnings), *failure]]
        for place, relation in logs.items() if entries else ():
            try:
                relation.log_warnings(report.label, entries)
            except BuildError as error:
                log.warning("%s: the warnings did not reach %s: %s", report.label, place, error.message)
