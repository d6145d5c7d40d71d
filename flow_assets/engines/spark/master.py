"""Which Spark a project runs on, and what that one needs."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from flow_assets.common.errors import BuildError
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.session import is_connect
from loader.engine_settings import Master
from loader.project import Project
from loader.secrets import redact

MASTER, REMOTE = "spark.master", "spark.remote"
_PORTS = {"spark": 7077, "sc": 15002}
_PROXIES = ("grpc_proxy", "https_proxy", "http_proxy")
_SECONDS_TO_CONNECT = 10


def installed_settings() -> dict[str, str]:
    """Reads the settings in `spark-defaults.conf`."""
    home = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", os.devnull), "conf")
    try:
        text = Path(home, "spark-defaults.conf").read_text("latin-1")
    except OSError:
        return {}
    return {key: value.strip() for key, value in re.findall(r"(?m)^\s*(spark\.[\w.-]+)[ \t=:]+(.*)", text)}


def master_of(project: Project) -> Master:
    """Returns the project's Spark master, or a blank one if spark-submit has already chosen it."""
    return Master("local[*]") if (master := configured_master(project)) is None else master


def configured_master(project: Project) -> Master | None:
    top = project.top
    config, given = top.config, top.overrides.config
    by_rank = [
        *(config[key] for key in (REMOTE, MASTER) if key in given),
        top.settings.engine.master,
        config.get(REMOTE),
        os.environ.get("SPARK_REMOTE"),
        config.get(MASTER),
        *re.findall(r"--master[ =]+['\"]?([^\s'\"]+)", os.environ.get("PYSPARK_SUBMIT_ARGS", "")),
        installed_settings().get(MASTER),
    ]
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    master = next(filter(None, by_rank), "" if is_submitted else None)
    return None if master is None else Master(master.strip())


def cluster_of(spark: sql.SparkSession) -> Master | None:
    """Where the session's tasks run, if that may be on other machines. The session may be a user's own."""
    server = [f"sc://{spark.client.host}"] if is_connect(spark) else []
    return next(filter(runs_elsewhere, map(Master, [*server, spark.conf.get(MASTER, None) or "local"])), None)


def runs_elsewhere(master: Master) -> bool:
    """Whether its tasks may not see this machine's disk."""
    if master.is_connect:
        return not re.fullmatch(r"localhost|127(\.\d+){3}|::1", urlsplit(master).hostname or "")
    return not master.is_local


def require_usable(master: Master, settings: Mapping[str, str]) -> None:
    """Fails early for a master that cannot work, where Spark would retry for minutes or exit unexplained."""
    if master:
        Master.parse(master)
    if settings.get("spark.submit.deployMode", "client") != "client":
        hint = "Remove spark.submit.deployMode. To keep the driver on the cluster, use a Connect server there (sc://)."
        raise BuildError("Spark's driver has to run in this process, in the deploy mode 'client'", hint=hint)
    if master == "yarn" and not (os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR")):
        raise BuildError(
            "YARN needs the cluster's settings", hint="Set HADOOP_CONF_DIR to the folder of yarn-site.xml."
        )
    names_image = any(re.search(r"kubernetes\.(executor\.)?(container\.image|podTemplateFile)$", k) for k in settings)
    if master.startswith("k8s://") and not names_image:
        hint = "Set spark.kubernetes.container.image in the project's config."
        raise BuildError("Kubernetes needs an image for Spark's executors", hint=hint)
    scheme, _, rest = master.partition("://")
    if scheme in _PORTS and not (master.is_connect and any(map(os.environ.get, _PROXIES))):
        _require_answer(master, re.split("[/;]", rest)[0].split(","), _PORTS[scheme])


def _require_answer(master: Master, servers: list[str], usual_port: int) -> None:
    problem = ""
    for server in servers:
        try:
            address = urlsplit(f"//{server}")
            with socket.create_connection((address.hostname, address.port or usual_port), _SECONDS_TO_CONNECT):
                return
        except (OSError, ValueError) as error:
            problem = getattr(error, "strerror", None) or str(error)
    raise BuildError(f"cannot reach Spark at {redact(master)}: {problem}", hint="Check the address, and that it is up.")
