"""Whether Spark starts with Hive, and with which metastore."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from flow_assets.common.state_folder import state_folder
from flow_assets.engines.spark.java import DEFAULT_OPTIONS, quoted
from flow_assets.engines.spark.master import master_of
from loader.errors import ProjectError
from loader.project import Project
from loader.yaml_reader import Node

ENABLE = "flowman.spark.enableHive"
IMPLEMENTATION = "spark.sql.catalogImplementation"
_HADOOP = "spark.hadoop."
DATABASE_URL = f"{_HADOOP}javax.jdo.option.ConnectionURL"
SERVER_URIS = f"{_HADOOP}hive.metastore.uris"
_WAREHOUSE = "spark.sql.warehouse.dir"


def uses_hive(project: Project) -> bool:
    top = project.top
    if text := top.config.get(ENABLE, "").strip().lower():
        if text not in ("true", "false"):
            raise ProjectError(f"the setting '{ENABLE}' is '{text}', not true or false")
        return text == "true"
    if IMPLEMENTATION in top.config:
        return top.config[IMPLEMENTATION] == "hive"
    sections = (section for each in (top, *top.imports.values()) for section in each.definitions.values())
    kinds = {kind for section in sections for node in section.values() for kind in _kinds_in(node)}
    return any(getattr(model, "needs_hive", False) for kind in kinds for model in top.kinds.named(kind))


def _kinds_in(node: Node) -> Iterator[str]:
    if isinstance(node.value, dict) and (kind := node.value.get("kind")) and isinstance(kind.value, str):
        yield kind.value
    inside = list(node.value.values()) if isinstance(node.value, dict) else node.value
    for item in inside if isinstance(inside, list) else ():
        yield from _kinds_in(item)


def hive_settings(project: Project) -> dict[str, str]:
    """Returns Hive's startup settings. The default metastore and warehouse lie outside the state folder."""
    top = project.top
    if not uses_hive(top):
        return {}
    given, site = _given(top.config), _site_files(top.config)
    settings = {IMPLEMENTATION: "hive", f"{_HADOOP}hive.exec.max.dynamic.partitions": "100000"}
    if not (given.keys() & {DATABASE_URL, SERVER_URIS} or re.search(r"ConnectionURL|hive\.metastore\.uris", site)):
        settings[DATABASE_URL] = f"jdbc:derby:;databaseName={top.basedir / 'metastore_db'};create=true"
    if not (f"{_HADOOP}hive.metastore.warehouse.dir" in given or "warehouse.dir" in site):
        settings[_WAREHOUSE] = f"file://{top.basedir / 'spark-warehouse'}"
    if "defaultJavaOptions" not in site:
        settings[DEFAULT_OPTIONS] = quoted(f"-Dderby.stream.error.file={state_folder(top) / 'derby.log'}")
    return settings | given


def _given(config: Mapping[str, str]) -> dict[str, str]:
    """Hive's own settings, under the one spelling that surely reaches it."""
    bare = {re.sub(r"^spark\.(hadoop\.)?", "", key): value for key, value in config.items()}
    return {_HADOOP + key: value for key, value in bare.items() if key.startswith(("hive.", "javax.jdo."))}


def site_folders(config: Mapping[str, str]) -> list[Path]:
    """Where Spark takes its defaults from."""
    folders = [os.environ.get(name) for name in ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR")]
    folders += [os.path.join(home, "conf") if (home := os.environ.get("SPARK_HOME")) else None]
    folders += config.get("spark.driver.extraClassPath", "").split(os.pathsep)
    return [Path(folder) for folder in folders if folder]


def _site_files(config: Mapping[str, str]) -> str:
    """Returns the text of `hive-site.xml` and `spark-defaults.conf`, without comments."""
    files = (folder / name for folder in site_folders(config) for name in ("hive-site.xml", "spark-defaults.conf"))
    text = "\n".join(file.read_text(errors="replace") for file in files if file.is_file())
    return re.sub(r"(?sm)<!--.*?-->|^\s*#[^\n]*", "", text)


def derby_folder(settings: Mapping[str, str]) -> Path | None:
    """Where the metastore lies, if these settings make it an embedded one."""
    url = "" if settings.get(SERVER_URIS) else settings.get(DATABASE_URL, "")
    match = re.match(r"jdbc:derby:(?!//|memory:)(?:directory:)?([^;]*)(?:.*;databaseName=([^;]+))?", url)
    return Path(match[1] or match[2]).absolute() if match and (match[1] or match[2]) else None


def embedded_metastore(project: Project) -> Path | None:
    return None if master_of(project).is_connect else derby_folder(hive_settings(project))
