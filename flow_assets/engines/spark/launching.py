"""Starts a JVM below this process."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from flow_assets.common.output_redaction import redacted_output
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.java import java_options, require_java
from flow_assets.engines.spark.master import MASTER, installed_settings
from flow_assets.engines.spark.version import require_matching_spark_home
from loader.engine_settings import Master
from loader.secrets import is_secret_name, redact

CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"
"""The variable by which PySpark's functions choose between Spark Connect and a JVM of their own."""
SessionWith = Callable[[dict[str, str]], "sql.SparkSession"]
"""Gets or creates a session, as Spark's builder does."""
_ARGUMENTS, _PROPERTIES_FILE = "PYSPARK_SUBMIT_ARGS", "--properties-file"
_REDACTION, _SPARKS_OWN = "spark.redaction.regex", "(?i)secret|password|token|access[.]?key"


def built_session(settings: dict[str, str]) -> sql.SparkSession:
    return sql.SparkSession.builder.config(map=dict(settings)).getOrCreate()


def launch(settings: Mapping[str, str], session_with: SessionWith = built_session) -> sql.SparkSession:
    require_java()
    require_matching_spark_home()
    for variable in ("SPARK_REMOTE", CONNECT_MODE):
        os.environ.pop(variable, None)
    # PySpark reads only the variable. Without it, workers get the `python3` on the PATH, which lacks a venv's packages.
    if python := settings.get("spark.pyspark.python"):
        os.environ["PYSPARK_PYTHON"] = python
    elif Master(settings.get(MASTER, "")).is_local:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    in_force = {**installed_settings(), **settings}
    settings = {**settings, **_redaction_of(in_force), **java_options(in_force)}
    with redacted_output(lasting=True), _secrets_withheld(settings) as public:
        session = session_with(public)
    # A JVM that was running already, as below spark-submit, has read no file.
    return session if public == settings else session_with(settings)


def _secrets_among(settings: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if is_secret_name(key) or redact(value) != value}


def _redaction_of(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns the setting that has Spark hide the secrets in its UI and event log. Its default knows fewer names."""
    names = [re.escape(key) + "$" for key in _secrets_among(settings)]
    return {_REDACTION: "|".join([settings.get(_REDACTION, _SPARKS_OWN), *names])} if names else {}


@contextmanager
def _secrets_withheld(settings: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yields the public settings. Secret ones go in a private file, since any user can read a JVM's command line."""
    if not (secret := _secrets_among(settings)):
        yield dict(settings)
        return
    before = os.environ.get(_ARGUMENTS)
    theirs, arguments = _without_properties_file(shlex.split(before or "pyspark-shell"))
    with tempfile.NamedTemporaryFile(prefix="flow-assets-", suffix=".properties") as file:
        # spark-submit reads only one such file, so ours begins with the user's.
        file.write(Path(theirs).read_bytes() + b"\n\n" if theirs else b"")
        # spark-submit drops other keys. As a session's options, they would have gone to Hadoop too.
        named = {key if key.startswith("spark.") else f"spark.hadoop.{key}": value for key, value in secret.items()}
        file.writelines(f"{_escaped(key)}={_escaped(value)}\n".encode() for key, value in named.items())
        file.flush()
        # Any properties file replaces spark-defaults.conf, unless that is asked for.
        defaults = [] if theirs else ["--load-spark-defaults"]
        os.environ[_ARGUMENTS] = shlex.join([_PROPERTIES_FILE, file.name, *defaults, *arguments])
        try:
            yield {key: value for key, value in settings.items() if key not in secret}
        finally:
            os.environ.pop(_ARGUMENTS) if before is None else os.environ.update({_ARGUMENTS: before})


def _without_properties_file(arguments: list[str]) -> tuple[str | None, list[str]]:
    """Returns the properties file that spark-submit's arguments name, and the other arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument(_PROPERTIES_FILE)
    found, others = parser.parse_known_args(arguments)
    return found.properties_file, others


def _escaped(text: str) -> str:
    """Escapes every character for a Java properties file."""
    return re.sub("(....)", r"\\u\1", text.encode("utf-16-be", "surrogatepass").hex())
