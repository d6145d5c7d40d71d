"""Chooses the engine for a piece of work: Sail as long as its answer is known to be Spark's, and else Spark."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from flow_assets.common.errors import BuildError
from flow_assets.engines.base import Engine
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.spark import sql, using_connect
from flow_assets.engines.spark.engine import SparkEngine
from flow_assets.engines.spark.master import configured_master, installed_settings
from flow_assets.engines.spark.session import unproved_settings
from loader.engine_settings import EngineChoice
from loader.project import Project
from loader.secrets import redact

log = logging.getLogger(__name__)
T = TypeVar("T")
VARIABLE = "FLOW_ASSETS_ENGINE"


@dataclass(frozen=True)
class Attempt:
    on_sail: bool = False
    reason: str | None = None
    """Why it is on Spark, unless the user chose that."""
    cleanup: ExitStack = field(default_factory=ExitStack)


_attempt = ContextVar("attempt", default=Attempt())  # noqa: B039


def current_attempt() -> Attempt:
    return _attempt.get()


def chosen_engine(project: Project) -> EngineChoice:
    given = os.environ.get(VARIABLE, "").strip()
    return EngineChoice.parse(given) if given else project.top.settings.engine.use


def why_project_needs_spark(project: Project) -> str | None:
    if configured_master(project) is not None:
        return "a configured Spark master"
    return next((f"the setting {key}" for key in unproved_settings(installed_settings() | project.config)), None)


def on_an_engine(work: Callable[[], T], choice: EngineChoice, why_spark: str | None) -> T:
    """Run `work` on Sail, and again on Spark if Sail cannot be trusted with it. Until its end it must show nothing."""
    if choice is EngineChoice.SPARK:
        with _attempting(Attempt()):
            return work()
    if why_spark is None:
        try:
            with _attempting(Attempt(on_sail=True)):
                return work()
        except NeedsSpark as needs:
            why_spark = redact(needs.reason)
            log.debug("on Spark, because of %s", why_spark, exc_info=True)
    with _attempting(Attempt(reason=why_spark)):
        if choice is EngineChoice.SAIL:
            raise BuildError(f"Sail cannot run this, because of {why_spark}", hint="Use --engine auto, or spark.")
        return work()


@contextmanager
def _attempting(attempt: Attempt) -> Iterator[None]:
    token = _attempt.set(attempt)
    try:
        with using_connect(attempt.on_sail), attempt.cleanup:
            yield
    finally:
        _attempt.reset(token)


def require_spark(cause: str) -> None:
    """Drop the attempt if it is on Sail."""
    if current_attempt().on_sail:
        raise NeedsSpark(cause)


def attempt_session(start_spark: Callable[[], sql.SparkSession]) -> sql.SparkSession:
    if not current_attempt().on_sail:
        return start_spark()
    from flow_assets.engines.sail.session import sail_session

    return current_attempt().cleanup.enter_context(sail_session())


def engine_of(spark: sql.SparkSession) -> Engine:
    if not current_attempt().on_sail:
        return SparkEngine(spark)
    from flow_assets.engines.sail.engine import SailEngine

    return SailEngine(spark)
