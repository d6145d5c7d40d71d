"""Passes a build's warnings on to those of its relations that have a place for them."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from flow_assets.common.errors import BuildError
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.relations.base import Relation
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
def keeping_logbook(target: WritingTarget, report: BuildReport) -> Iterator[None]:
    relations = [target.sink, *(cast(Relation, read.relation) for read in target.reads())]
    books = {place: relation for relation in relations if (place := relation.logbook())}
    collector, logger, failure = _Collector(), logging.getLogger("flow_assets"), []
    logger.addHandler(collector)
    try:
        yield
    except Exception as error:
        failure = [("error", explain(error).message)] if books else []
        raise
    finally:
        logger.removeHandler(collector)
        # The findings of a skipped build are those of an earlier one.
        failed = [f for f in report.findings if not (f.passed or f.blocks)] if report.sink else []
        warnings = dict.fromkeys([*collector.texts, *(f"{finding.name}: {finding.message}" for finding in failed)])
        entries = [(level, redact(text)) for level, text in [*(("warning", text) for text in warnings), *failure]]
        for place, relation in books.items() if entries else ():
            try:
                relation.write_logbook(report.label, entries)
            except BuildError as error:
                log.warning("%s: the warnings did not reach %s: %s", report.label, place, error.message)
