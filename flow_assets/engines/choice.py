"""Chooses the engine for a piece of work: Sail as long as its answer is known to be Spark's, and else Spark."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from flow_assets.common.errors import BuildError, MissingJava
from flow_assets.engines.base import Engine
from flow_assets.engines.fallback import NeedsRows, NeedsSpark
from flow_assets.engines.repeated_warnings import RepeatedWarnings
from flow_assets.engines.spark import sql, using_connect
from flow_assets.engines.spark.engine import SparkEngine
from flow_assets.engines.spark.java import find_java
from flow_assets.engines.spark.master import configured_master, installed_settings
from flow_assets.engines.spark.session import unproved_settings
from loader.engine_settings import EngineChoice
from loader.errors import located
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
    only_plans: bool = False
    may_hand_over: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)
    started: float = field(default_factory=time.time)
    fetched: dict[int, Any] | None = None
    """What servers have replied. Both attempts at a piece of work share it, so that no request is sent twice."""


_attempt = ContextVar("attempt", default=Attempt())  # noqa: B039


def current_attempt() -> Attempt:
    return _attempt.get()


def chosen_engine(project: Project) -> EngineChoice:
    given = os.environ.get(VARIABLE, "").strip()
    with located(None, VARIABLE):
        return EngineChoice.parse(given) if given else project.top.settings.engine.use


@contextmanager
def choosing(name: str) -> Iterator[None]:
    """Choose the engine for this process, and for those that it starts."""
    before, os.environ[VARIABLE] = os.environ.get(VARIABLE, ""), name
    try:
        yield
    finally:
        os.environ[VARIABLE] = before


def why_project_needs_spark(project: Project) -> str | None:
    if configured_master(project) is not None:
        return "a configured Spark master"
    if project.settings.metrics.count_mappings:
        return "the setting countMappings"
    return next((f"the setting {key}" for key in unproved_settings(installed_settings() | project.config)), None)


def on_an_engine(work: Callable[[], T], choice: EngineChoice, why_spark: str | None) -> T:
    """Run `work` on Sail, and again on Spark if Sail cannot be trusted with it. Until its end it must show nothing."""
    if choice is EngineChoice.SPARK:
        return on_spark(work)
    warnings, fetched = RepeatedWarnings(), dict[int, Any]()
    if why_spark is None:
        try:
            attempt = Attempt(on_sail=True, may_hand_over=choice is EngineChoice.AUTO, fetched=fetched)
            with warnings.noted(), _attempting(attempt):
                return work()
        except NeedsSpark as needs:
            why_spark = redact(needs.reason)
            log.debug("on Spark, because of %s", why_spark, exc_info=True)
    with _attempting(Attempt(reason=why_spark, fetched=fetched)), warnings.left_out():
        if choice is EngineChoice.SAIL:
            raise BuildError(_refusal(why_spark), hint="Use --engine auto, or spark.")
        return work()


def on_sail(work: Callable[[], T], fetched: dict[int, Any] | None = None) -> T:
    """The caller handles `NeedsSpark`."""
    with _attempting(Attempt(on_sail=True, fetched=fetched)):
        return work()


def on_spark(work: Callable[[], T], fetched: dict[int, Any] | None = None) -> T:
    with _attempting(Attempt(fetched=fetched)):
        return work()


def planning_on_sail() -> AbstractContextManager[None]:
    """In the block, a query that has been planned raises `NeedsRows` instead of running."""
    return _attempting(Attempt(on_sail=True, only_plans=True))


def _refusal(reason: str) -> str:
    return f"Sail cannot run this, because of {reason}"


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


def prefer_spark(cause: str) -> None:
    """Drop the attempt if it is on Sail, and Spark is both allowed and able to start."""
    if _can_hand_over():
        raise NeedsSpark(cause)


@contextmanager
def failing_alone() -> Iterator[None]:
    """Where Spark cannot take over, a need for it in the block is an ordinary error, and the attempt goes on."""
    try:
        yield
    except NeedsSpark as needs:
        if _can_hand_over():
            raise
        remedy = ". Spark needs Java" if current_attempt().may_hand_over else ""
        raise BuildError(_refusal(redact(needs.reason)) + remedy) from None


def _can_hand_over() -> bool:
    return current_attempt().may_hand_over and bool(find_java())


def require_rows() -> None:
    """Called once a query is planned, just before it runs."""
    if current_attempt().only_plans:
        raise NeedsRows


def spark_session(start_spark: Callable[[], sql.SparkSession]) -> sql.SparkSession:
    """Without Java, the error says why Sail would not do. That is often a mistake which only Spark can confirm."""
    try:
        return start_spark()
    except MissingJava as error:
        if not (reason := current_attempt().reason):
            raise
        hint = f"If that is no mistake, install Java. {error.hint}"
        raise MissingJava(f"{_refusal(reason)}. {error.message}", hint=hint) from None


def attempt_session(start_spark: Callable[[], sql.SparkSession]) -> sql.SparkSession:
    if not current_attempt().on_sail:
        return spark_session(start_spark)
    from flow_assets.engines.sail.session import sail_session

    return current_attempt().cleanup.enter_context(sail_session())


def interrupt_sail() -> None:
    """Stop the queries that other threads wait for. Ctrl-C reaches only the main thread."""
    from flow_assets.engines.sail.server import running_server

    running_server().interrupt()


def engine_of(spark: sql.SparkSession) -> Engine:
    if not current_attempt().on_sail:
        return SparkEngine(spark)
    from flow_assets.engines.sail.engine import SailEngine

    return SailEngine(spark)
