"""Finds Java, and gives a local Spark the options that make it quicker."""

import hashlib
import logging
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from flow_assets.errors import BuildError

log = logging.getLogger(__name__)
DEFAULT_OPTIONS, EXTRA_OPTIONS = "spark.driver.defaultJavaOptions", "spark.driver.extraJavaOptions"
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")
_OWN_SPARK_VARIABLES = ("SPARK_HOME", "SPARK_CONF_DIR")
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def require_java() -> Path:
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which("java", path=os.path.join(home, "bin") if home else None)):
        raise BuildError(
            f"Spark needs Java 17 or later, and there is none {f'in JAVA_HOME ({home})' if home else 'on the PATH'}",
            hint="Run: sudo apt install default-jre-headless (Debian, Ubuntu), or brew install openjdk@17 (macOS).",
        )
    return Path(java).resolve()


def own_spark() -> str | None:
    """The variable that names one. Its scripts may pass Java any option, and another class path."""
    return next(filter(os.environ.get, _OWN_SPARK_VARIABLES), None)


def class_archive() -> Path:
    """Where `engine prepare` keeps Spark's classes, ready to map. It fits one Java and one copy of PySpark."""
    parts = (require_java(), Path(str(distribution("pyspark").locate_file("pyspark/jars"))))
    # Whole seconds, as Java compares them and as a container's layers keep them.
    identity = repr([(str(part), int(part.stat().st_mtime)) for part in parts])
    name = f"v1-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.jsa"
    return Path(sys.prefix, "var", "cache", "flow-assets", name)


def quick_options(settings: Mapping[str, str]) -> dict[str, str]:
    """The setting that adds ours, except where the user's own options have a say. Java refuses two collectors."""
    if own_spark() or "PYSPARK_SUBMIT_ARGS" in os.environ:
        return {}
    given = [*map(settings.get, (DEFAULT_OPTIONS, EXTRA_OPTIONS)), *map(os.environ.get, _OPTION_VARIABLES)]
    theirs, ours = " ".join(filter(None, given)), []
    if re.search(r"(^|\s)@|-XX:(Flags|VMOptionsFile)=", theirs):
        return {}
    if not re.search(r"-XX:\+Use\w+GC", theirs):
        ours.append("-XX:+UseParallelGC")
    if "TransparentHugePages" not in theirs and _has_huge_pages_on_request():
        ours.append("-XX:+UseTransparentHugePages")
    is_plain = not (re.search("-Xshare|Archive|-XX:AOT", theirs) or settings.get("spark.driver.extraClassPath"))
    if is_plain and (archive := _prepared()):
        ours.append(option_with_path("SharedArchiveFile", archive))
    return {DEFAULT_OPTIONS: " ".join([*ours, settings.get(DEFAULT_OPTIONS, "")]).strip()} if ours else {}


def option_with_path(name: str, path: Path) -> str:
    """Quoted as Spark's launcher splits options."""
    return '"-XX:{}={}"'.format(name, re.sub(r'(["\\])', r"\\\1", str(path)))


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
