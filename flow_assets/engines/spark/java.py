"""Finds Java, and chooses the options that Spark's driver starts with."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from flow_assets.common.errors import MissingJava
from flow_assets.engines.spark.master import MASTER
from loader.engine_settings import Master

log = logging.getLogger(__name__)
DEFAULT_OPTIONS, EXTRA_OPTIONS = "spark.driver.defaultJavaOptions", "spark.driver.extraJavaOptions"
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")
_OWN_SPARK_VARIABLES = ("SPARK_HOME", "SPARK_CONF_DIR")
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def find_java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=os.path.join(home, "bin") if home else None)


def require_java() -> Path:
    if not (java := find_java()):
        home = os.environ.get("JAVA_HOME")
        raise MissingJava(
            f"Spark needs Java 17 or later, and there is none {f'in JAVA_HOME ({home})' if home else 'on the PATH'}",
            hint="Run: sudo apt install default-jre-headless (Debian, Ubuntu), or brew install openjdk@17 (macOS).",
        )
    return Path(java).resolve()


def own_spark() -> str | None:
    """Returns the environment variable that points to the user's own Spark, whose JVM options are unknown."""
    return next(filter(os.environ.get, _OWN_SPARK_VARIABLES), None)


def class_archive() -> Path:
    """Where `engine prepare` keeps Spark's classes, ready to map. It fits one Java and one copy of PySpark."""
    java, jars = require_java(), Path(str(distribution("pyspark").locate_file("pyspark/jars")))
    # The file may be a stub that stays when Java changes, as on macOS. This option starts no JVM.
    version = subprocess.run([java, "-fullversion"], capture_output=True).stderr.splitlines()[-1:]
    # Whole seconds, as Java compares them and as a container's layers keep them.
    identity = repr([version, *((str(part), int(part.stat().st_mtime)) for part in (java, jars))])
    name = f"v1-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.jsa"
    return Path(sys.prefix, "var", "cache", "flow-assets", name)


def java_options(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns the setting with our JVM options, less any that would conflict with the user's."""
    given = [*map(settings.get, (DEFAULT_OPTIONS, EXTRA_OPTIONS)), *map(os.environ.get, _OPTION_VARIABLES)]
    theirs = " ".join(filter(None, given))
    if own_spark() or "PYSPARK_SUBMIT_ARGS" in os.environ or re.search(r"(^|\s)@|-XX:(Flags|VMOptionsFile)=", theirs):
        return {}
    ours = list(_for_speed(settings, theirs)) if Master(settings.get(MASTER, "")).is_local else []
    if settings.get("spark.log.level", "").upper() == "INFO" and "log4j" not in theirs:
        ours.append(quoted(f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"))
    return {DEFAULT_OPTIONS: " ".join([*ours, settings.get(DEFAULT_OPTIONS, "")]).strip()} if ours else {}


def quoted(option: str) -> str:
    """Quotes a JVM option for Spark's launcher."""
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", option))


def _for_speed(settings: Mapping[str, str], theirs: str) -> Iterator[str]:
    if not re.search(r"-XX:\+Use\w+GC", theirs):
        yield "-XX:+UseParallelGC"
    if "CompileHugeMethods" not in theirs:
        # Spark makes one method of a stage's expressions, and Java would only interpret one above 8,000 bytes.
        yield "-XX:-DontCompileHugeMethods"
    if "TransparentHugePages" not in theirs and _has_huge_pages_on_request():
        yield "-XX:+UseTransparentHugePages"
    is_plain = not (re.search("-Xshare|Archive|-XX:AOT", theirs) or settings.get("spark.driver.extraClassPath"))
    if is_plain and (archive := _prepared()):
        yield quoted(f"-XX:SharedArchiveFile={archive}")


def _has_huge_pages_on_request() -> bool:
    with suppress(OSError):
        return "[madvise]" in _HUGE_PAGES.read_text()
    return False


def _prepared() -> Path | None:
    with suppress(OSError):
        if (archive := class_archive()).exists():
            return archive
        if any(archive.parent.glob("*.jsa")):
            log.warning("Spark starts slowly, since Java or PySpark has changed. Run: flow-assets engine prepare")
    return None
