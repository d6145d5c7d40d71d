"""`engine` in `assets.yml`: which engine computes rows, and where Spark runs."""

import re
from typing import ClassVar, Self

from loader.errors import ProjectError
from loader.models import Choice, Model, Value
from loader.quantities import Span
from loader.reading import Reader
from loader.secrets import redact
from loader.yaml_reader import Node

_MASTERS = re.compile(r"local(\[(\*|[1-9]\d*)(\s*,\s*\d+)?\])?|local-cluster\[.+\]|yarn|(spark|k8s|sc)://[^/\s]\S*")


class Master(str, Value):
    """`local[*]`, `spark://HOST:PORT`, `yarn`, `k8s://https://HOST:PORT`, or `sc://HOST:PORT` for Spark Connect."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        # Blank, so that a variable can leave it open.
        return cls.parse(text) if (text := reader.text(node).strip()) else cls()

    @classmethod
    def parse(cls, text: str) -> Self:
        if not _MASTERS.fullmatch(text):
            hint = "Write local[*], spark://HOST:7077, yarn, k8s://https://HOST:6443 or sc://HOST:15002."
            raise ProjectError(f"'{redact(text)}' is not a Spark master", hint=hint)
        return cls(text)

    @property
    def is_local(self) -> bool:
        return self.startswith("local")

    @property
    def is_connect(self) -> bool:
        return self.startswith("sc://")


class EngineChoice(Choice):
    AUTO = "auto"
    SPARK = "spark"
    SAIL = "sail"


class EngineSettings(Model):
    """Which [engine](../../concepts/engines.md) computes rows, and where Spark runs.

    `engine: sail` is short for `engine: {use: sail}`.

    The [warm engine](../../guides/build.md#make-builds-start-sooner) is a local Spark that stays up.
    It belongs to the state folder, so every command, Dagster run and project with that folder shares
    it. Each process has a session of its own, with its own views, `spark.sql.*` settings, cached rows and task
    metrics. When a process is killed, the engine cancels its Spark jobs. When the engine dies or is stopped, its
    builds fail and publish nothing; the next build replaces a dead one.

    It listens on 127.0.0.1 and demands the token in `engine/engine.json` of the state folder, which only you can
    read (format version 1). Removing that folder stops it.

    A build starts its own Spark, and says why, if one of these differs from the engine's:

    - a setting that Spark reads only at its start, which is all but the modifiable `spark.sql.*`, or `--spark-logging`;
    - a jar, a Hadoop or Hive site file, PySpark's version or the virtual environment;
    - `PYTHONPATH`, `JAVA_TOOL_OPTIONS`, `SPARK_HOME`, `SPARK_CONF_DIR` or `HADOOP_*`, and with jars of your own also
      `AWS_*`, `AZURE_*` or `GOOGLE_*`.
    """

    shorthand: ClassVar[str | None] = "use"

    use: EngineChoice = EngineChoice.AUTO
    """`auto` runs a target on Sail where that is known to give Spark's answer, and else on Spark. `sail` fails where
    `auto` would take Spark. `--engine` and `FLOW_ASSETS_ENGINE` come before it."""
    master: Master | None = None
    """Where Spark runs. The first of these that is not blank counts: `--spark-master`, this key, `spark.remote` in
    `config`, `SPARK_REMOTE`, `spark.master` in `config`, `PYSPARK_SUBMIT_ARGS`, `spark-defaults.conf`. By default
    Spark is local."""
    warm: bool = True
    """Whether builds use the warm engine. If so, `ui` keeps a running one alive. For a project that needs
    Spark it starts one, which ends with it."""
    idle: Span = Span(minutes=30)
    """How long the warm engine waits for a user before it stops. An open `shell` counts as a user."""

    def validate_definition(self) -> None:
        if self.idle.total_seconds() < 1:
            raise self.error("'idle' must be 1s or more")
