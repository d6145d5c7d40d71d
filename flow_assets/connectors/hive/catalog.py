"""Queries and changes the metastore through Spark SQL."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import unquote
from weakref import WeakKeyDictionary, proxy

from flow_assets.common.errors import BuildError, MetastoreInUse
from flow_assets.common.file_locks import has_posix_lock
from flow_assets.common.state_folder import state_folder
from flow_assets.connectors.hive.catalog_cache import CatalogCache
from flow_assets.connectors.hive.tables import HiveTable, HiveTableName, Partition
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import explain, is_spark_error
from flow_assets.engines.spark.hive_settings import (
    DATABASE_URL,
    ENABLE,
    IMPLEMENTATION,
    SERVER_URIS,
    derby_folder,
    embedded_metastore,
)
from flow_assets.engines.spark.session import build_settings, configured, running_session
from flow_assets.storage.stores import Stores
from loader.resources import normalize_uri
from loader.secrets import is_secret_name

_VOLATILE = re.compile(r"transient_lastDdlTime|last_access|statistics|last_modified_.*")
_PLACE = "place of "
_catalogs: WeakKeyDictionary[Stores, HiveCatalog] = WeakKeyDictionary()
_changes: Counter[str] = Counter()
"""Counts the changes to each table or database, so that all the catalogs of a process see each other's."""


class NoHive(BuildError):
    pass


def catalog_of(stores: Stores) -> HiveCatalog:
    if stores not in _catalogs:
        _catalogs[stores] = HiveCatalog(proxy(stores))
    return _catalogs[stores]


class HiveCatalog:
    """Starts Spark only for what a current cache entry does not answer. Without Spark, any entry has to do."""

    def __init__(self, stores: Stores) -> None:
        self._stores, self._project = stores, stores.project.top
        self._derby = embedded_metastore(self._project)
        self._cache = CatalogCache(state_folder(self._project), self._derby) if stores.keeps_state else None
        self._answers: dict[tuple[str, int, str], Any] = {}

    @cached_property
    def _spark(self) -> sql.SparkSession:
        if self._stores.start_spark is None:
            raise BuildError("the Hive metastore cannot be asked without Spark")
        # With a session, the lock may be this process's own.
        if self._derby and has_posix_lock(self._derby / "dbex.lck") and not running_session():
            # Hive itself would try again for minutes.
            raise MetastoreInUse
        spark = self._stores.start_spark()
        if spark.conf.get(IMPLEMENTATION, None) != "hive":
            raise NoHive(
                "this Spark was started without Hive support",
                hint=f"Remove '{ENABLE}=false'. Start a Spark of your own with {IMPLEMENTATION}=hive.",
            )
        actual = {key: spark.conf.get(key, None) or "" for key in (DATABASE_URL, SERVER_URIS)}
        if self._cache and derby_folder(actual) != self._derby:
            # Someone else's Spark, with another metastore than the project's.
            self._cache = CatalogCache(state_folder(self._project), None)
        return spark

    def start(self) -> sql.SparkSession:
        return self._spark

    @contextmanager
    def session(self) -> Iterator[sql.SparkSession]:
        """Give the Spark for metastore statements. A change made outside this block invalidates the cache."""
        spark = self._spark
        if self._cache:
            self._cache.begin()
        try:
            with configured(spark, build_settings(self._project.config)):
                yield spark
        except Exception as error:
            if is_spark_error(error):
                raise explain(error) from error
            raise
        if self._cache:
            self._cache.mark_current()

    def cached(self, subject: object, question: str, find: Callable[[], Any]) -> Any:
        """Return the result of `find`, which is JSON data, cached until the subject is changed."""
        key = (name := str(subject).lower(), _changes[name], question)
        if key in self._answers:
            return self._answers[key]
        lacks_spark = self._stores.start_spark is None
        stored = self._cache.read(name) if self._cache and (lacks_spark or self._cache.is_current) else {}
        if question in stored or lacks_spark:
            return stored.get(question)
        self._answers[key] = answer = find()
        if self._cache:
            self._cache.write(name, self._cache.read(name) | {question: answer})
        return answer

    def invalidate(self, subject: object) -> None:
        """Forget the answers held in memory about a subject, since another process may have changed it."""
        _changes[str(subject).lower()] += 1

    def run(self, subject: object, statements: Iterable[str], only_adds_partitions: bool = False) -> None:
        name = str(subject).lower()
        for statement in statements:
            with self.session() as spark:
                answered = {q: a for (s, n, q), a in self._answers.items() if (s, n) == (name, _changes[name])}
                self.invalidate(name)

                def still_valid(answers: dict[str, Any]) -> dict[str, Any]:
                    return {q: a for q, a in answers.items() if only_adds_partitions and q != "partitions"}

                self._answers |= {(name, _changes[name], q): answer for q, answer in still_valid(answered).items()}
                if self._cache and (stored := self._cache.read(name)):
                    self._cache.write(name, still_valid(stored))
                spark.sql(statement).collect()

    def rows(self, statement: str) -> list[list[Any]]:
        with self.session() as spark:
            return [list(row) for row in spark.sql(statement).collect()]

    def table(self, name: HiveTableName) -> HiveTable | None:
        facts = self.cached(name, f"facts of {name.sql.lower()}", lambda: self._facts(name))
        return HiveTable(name, facts) if facts else None

    def _facts(self, name: HiveTableName) -> dict[str, Any] | None:
        with self.session() as spark:
            if not spark.catalog.tableExists(name.sql):
                return None
            facts = _stable_facts(json.loads(spark.sql(f"DESCRIBE EXTENDED {name.sql} AS JSON").collect()[0][0]))
            if facts.get("type") == "VIEW":
                return facts
            spark.catalog.refreshTable(name.sql)
            return facts | {"schema": spark.table(name.sql).schema.jsonValue()}

    def partitions(self, name: HiveTableName) -> list[Partition]:
        paths = self.cached(name, "partitions", lambda: [row[0] for row in self.rows(f"SHOW PARTITIONS {name.sql}")])
        return [Partition(path) for path in paths or ()]

    def place_of(self, name: HiveTableName, partition: Partition) -> str | None:
        """Return the folder of a registered partition."""
        statement = f"DESCRIBE EXTENDED {name.sql} {partition.sql} AS JSON"
        place = self.cached(name, _PLACE + partition.path, lambda: json.loads(self.rows(statement)[0][0])["location"])
        return normalize_uri(place) if place else None

    def folder_of(self, database: str) -> str:
        """Return the folder of an existing database, named as in SQL. Unlike a table's, it comes as a URL."""
        facts = {row[0]: row[1] for row in self.rows(f"DESCRIBE DATABASE {database}")}
        return normalize_uri(unquote(facts["Location"]))

    def refresh(self, name: HiveTableName) -> None:
        """Drop Spark's cached list of the table's files."""
        with self.session() as spark:
            spark.catalog.refreshTable(name.sql)


def _stable_facts(facts: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _stable_facts(value) if isinstance(value, dict) else value
        for key, value in facts.items()
        if not (_VOLATILE.fullmatch(key) or is_secret_name(key))
    }
