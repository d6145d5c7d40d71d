"""Gives a running Spark the JDBC driver that it lacks, so that only a build that needs one has to have it."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from flow_assets.common.errors import BuildError
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import is_spark_error
from flow_assets.engines.spark.session import is_connect

log = logging.getLogger(__name__)
_FOLDERS = ("/usr/share/java", "/usr/local/share/java", "/opt/homebrew/share/java")
_found: WeakKeyDictionary[sql.SparkSession, dict[object, str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Driver:
    classes: tuple[str, ...]
    """The driver's class name, followed by older ones."""
    jars: tuple[str, ...]
    """Globs, in the system's Java folders."""
    maven: str
    debian: str | None = None


_MYSQL_DRIVER = Driver(
    ("com.mysql.cj.jdbc.Driver", "com.mysql.jdbc.Driver"),
    ("mysql-connector-*.jar",),
    "com.mysql:mysql-connector-j:8.4.0",
)
_MARIADB_DRIVER = Driver(
    ("org.mariadb.jdbc.Driver",),
    ("mariadb-java-client*.jar",),
    "org.mariadb.jdbc:mariadb-java-client:2.7.12",
    "libmariadb-java",
)
DRIVERS: dict[str, tuple[Driver, ...]] = {
    "postgresql": (
        Driver(
            ("org.postgresql.Driver",),
            ("postgresql.jar", "postgresql-[0-9]*.jar", "postgresql-jdbc*.jar"),
            "org.postgresql:postgresql:42.7.7",
            "libpostgresql-jdbc-java",
        ),
    ),
    "mysql": (_MYSQL_DRIVER, _MARIADB_DRIVER),
    "mariadb": (_MARIADB_DRIVER,),
    "sqlserver": (
        Driver(
            ("com.microsoft.sqlserver.jdbc.SQLServerDriver",),
            ("mssql-jdbc*.jar",),
            "com.microsoft.sqlserver:mssql-jdbc:12.10.1.jre11",
        ),
    ),
    "oracle": (
        Driver(("oracle.jdbc.OracleDriver",), ("ojdbc*.jar",), "com.oracle.database.jdbc:ojdbc11:23.7.0.25.01"),
    ),
}
"""The drivers for each JDBC URL scheme. The first that is available is used."""


def driver_class(spark: sql.SparkSession, named: str | None, usual: Sequence[Driver]) -> str | None:
    """The class to use: `named` if it can be had, and else a driver for the same database."""
    if not (named or usual):
        return None
    known = _found.setdefault(spark, {})
    if (key := (named, tuple(usual))) not in known:
        known[key] = _find(spark, named, usual)
    return known[key]


def _find(spark: sql.SparkSession, named: str | None, usual: Sequence[Driver]) -> str:
    if named and _is_loaded(spark, named):
        return named
    if named and not any(named in driver.classes for driver in usual):
        raise BuildError(
            f"Spark lacks the JDBC driver {named}", hint="Add its jar to spark.jars in the project's config."
        )
    drivers = sorted(usual, key=lambda driver: named not in driver.classes)
    # A Connect server keeps the first driver that a session brings, and breaks it when that session ends.
    is_remote = is_connect(spark)
    for add in [lambda *_: True, *([] if is_remote else [_add_from_system, _add_from_maven])]:
        for driver in drivers:
            if add(spark, driver) and _is_loaded(spark, driver.classes[0]):
                if named and named not in driver.classes:
                    log.warning("the JDBC driver %s is not installed, so %s is used", named, driver.classes[0])
                return driver.classes[0]
    if is_remote:
        hint = (
            f"Start the server with --packages {drivers[0].maven}, or with that jar in spark.jars. "
            "For the warm engine, set spark.jars.packages in the project's config."
        )
        raise BuildError(f"the Spark Connect server lacks the JDBC driver {drivers[0].classes[0]}", hint=hint)
    package = next((f"Run: sudo apt install {driver.debian}. Or" for driver in drivers if driver.debian), "To get it,")
    raise BuildError(
        f"the JDBC driver {drivers[0].classes[0]} is neither among Spark's jars nor in {_folders()[0]}, and "
        f"{drivers[0].maven} could not be fetched",
        hint=f"{package} download that jar and name it in spark.jars in the project's config.",
    )


def _is_loaded(spark: sql.SparkSession, name: str) -> bool:
    """Whether Spark has the driver class, as told by the error from a URL that no driver accepts."""
    try:
        _ = spark.read.format("jdbc").options(url="jdbc:none:", driver=name, dbtable="none").load().schema
    except Exception as error:
        if not is_spark_error(error):
            raise
        return "ClassNotFoundException" not in str(error)
    return True


def _folders() -> Sequence[str]:
    return given.split(os.pathsep) if (given := os.environ.get("FLOW_ASSETS_JAVA_FOLDERS")) else _FOLDERS


def system_jars() -> list[str]:
    """Lists the installed driver jars to load at startup. A jar added later hides the database's errors."""
    known = dict.fromkeys(driver for drivers in DRIVERS.values() for driver in drivers)
    return list(filter(None, map(_on_system, known)))


def has_to_be_fetched(drivers: Sequence[Driver]) -> bool:
    return bool(drivers) and not any(map(_on_system, drivers))


def _on_system(driver: Driver) -> str | None:
    jars = (
        jar for folder in _folders() for glob in driver.jars for jar in sorted(Path(folder).glob(glob), reverse=True)
    )
    return next((jar.resolve().as_uri() for jar in jars if jar.is_file()), None)


def _add_from_system(spark: sql.SparkSession, driver: Driver) -> bool:
    if jar := _on_system(driver):
        spark.sql(f"ADD JAR '{jar}'").collect()
    return jar is not None


def _add_from_maven(spark: sql.SparkSession, driver: Driver) -> bool:
    log.warning("fetching the JDBC driver %s", driver.maven)
    try:
        spark.sql(f"ADD JAR 'ivy://{driver.maven}?transitive=false'").collect()
    except Exception as error:
        if not is_spark_error(error):
            raise
        log.debug("not fetched", exc_info=error)
        return False
    return True
