"""Whether a project can run on the warm engine."""

import hmac
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version

from flow_assets.engines.spark.hive_settings import embedded_metastore, site_folders
from flow_assets.engines.spark.jdbc_drivers import DRIVERS, has_to_be_fetched
from flow_assets.engines.spark.master import installed_settings, master_of
from flow_assets.engines.spark.start_settings import JARS, PACKAGES, project_settings
from flow_assets.engines.spark.warm.folder import EngineRecord
from loader.errors import FlowAssetsError
from loader.project import Project
from loader.secrets import redact

_FOR_ALL = ("PYTHONPATH", "HADOOP_", "SPARK_HOME", "SPARK_CONF_DIR", "JAVA_TOOL_OPTIONS")
_FOR_CONNECTORS = ("AWS_", "AZURE_", "GOOGLE_")


def why_unwanted(project: Project) -> str | None:
    """Returns the reason if the project's settings opt out of the warm engine."""
    if not project.settings.engine.warm:
        return "assets.yml sets 'warm: false'"
    master = master_of(project)
    return None if master.is_local else f"the project runs on {redact(master) or 'the Spark that has started it'}"


def why_impossible(project: Project) -> str | None:
    if embedded_metastore(project):
        return "it would keep the project's Derby metastore from every other Spark"
    if not _brings_jars(project) and (driver := next(_drivers_to_fetch(project), None)):
        return f"it cannot fetch the JDBC driver {driver} unless {PACKAGES} names it"
    return None


def _brings_jars(project: Project) -> bool:
    return "SPARK_HOME" in os.environ or bool(project.config.keys() & {JARS, PACKAGES, "spark.driver.extraClassPath"})


def _drivers_to_fetch(project: Project) -> Iterator[str]:
    for owner in (project.top, *project.top.imports.values()):
        for name in owner.definitions["connection"]:
            with suppress(FlowAssetsError):
                connection = owner.scope().entity("connection", name)
                drivers = DRIVERS.get(connection.jdbc_scheme(), ())
                if has_to_be_fetched(drivers):
                    yield drivers[0].maven


def startup_inputs(project: Project) -> dict[str, str]:
    """All that a JVM takes in at its start, by a name for messages."""
    settings = project_settings(project)
    prefixes = _FOR_ALL + (_FOR_CONNECTORS if _brings_jars(project) else ())
    jars = filter(None, settings.get(JARS, "").split(","))
    return {
        **installed_settings(),
        **settings,
        **{f"the jar {jar}": _state_of(jar) for jar in jars},
        **{str(file): _state_of(str(file)) for folder in site_folders(project.config) for file in folder.glob("*.xml")},
        **{f"${name}": value for name, value in os.environ.items() if name.startswith(prefixes)},
        "Python": sys.prefix,
        "PySpark's version": version("pyspark"),
    }


def _state_of(file: str) -> str:
    with suppress(OSError):
        found = os.stat(file.removeprefix("file://"))
        return f"{found.st_ino}/{found.st_size}/{found.st_mtime_ns}"
    return ""


def digests(values: Mapping[str, str], token: str) -> dict[str, str]:
    """Hashes each value with the token as key, since some values are passwords."""
    return {
        redact(key): hmac.new(token.encode(), os.fsencode(v), "sha256").hexdigest()[:16] for key, v in values.items()
    }


def differences(values: Mapping[str, str], record: EngineRecord) -> list[str]:
    wanted = digests(values, record.token)
    return sorted(name for name in wanted | record.makeup if wanted.get(name) != record.makeup.get(name))
