"""What an engine has to provide beyond PySpark's API, and how one hands its work over to Spark."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

from flow_assets.engines.spark import sql
from flow_assets.engines.spark.session import build_settings, configured
from flow_assets.engines.work import Recording

ANY_ORDER = "_flow_assets_any_order"
"""A window that is sorted by a column of this name may number its rows in any order, as for samples."""


class Written(Protocol):
    @property
    def saw_rows(self) -> bool: ...

    def read(self) -> sql.DataFrame: ...


W = TypeVar("W", bound=Written)


@dataclass(frozen=True)
class Losses:
    """How to find the values that a write loses."""

    happens: sql.Column | None
    """True for a row that loses one. None if no row can."""
    measures: Sequence[sql.Column]
    """Named aggregates that describe them."""


class Engine(ABC):
    """A session, with all that its engine does in a way of its own."""

    name: ClassVar[str]
    may_reach_s3: ClassVar[bool]
    """Whether it can have a connector of its own. If not, files pass through local disk."""
    caches: ClassVar[bool]
    """Whether `persist` keeps rows. Where it does not, only a checkpoint keeps them from being computed again."""

    def __init__(self, spark: sql.SparkSession) -> None:
        self.spark = spark

    @property
    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def load_files(
        self, reader: sql.DataFrameReader, paths: list[str], name_column: str | None, path_column: str | None
    ) -> sql.DataFrame:
        """Read files, and add the columns that are named: each row's file name, and its URL without escapes."""

    def configured(self, config: Mapping[str, str]) -> AbstractContextManager[None]:
        """Apply the project's settings for the block."""
        return configured(self.spark, build_settings(config))

    @abstractmethod
    def recording(self, tag: str) -> AbstractContextManager[Recording]:
        """Follow the work that has the tag."""

    @abstractmethod
    def interrupt(self, tag: str) -> None:
        """Stop the work that has the tag, after the call that waited for it was cut short."""

    @abstractmethod
    def write_counting(
        self, frame: sql.DataFrame, losses: Losses, write: Callable[[sql.DataFrame], W]
    ) -> tuple[W, dict[str, Any]]:
        """Call `write`, maybe twice. Also return `rows` and the measures; those that are missing are zero."""
