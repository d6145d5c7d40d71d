"""The version of PySpark, and whether the Spark in `SPARK_HOME` fits it."""

import os
import re
from pathlib import Path

from flow_assets.common.errors import BuildError

_CORE_JAR = re.compile(r"spark-core_[\d.]+-(\d+\.\d+.*)\.jar")


def pyspark_version() -> tuple[int, ...]:
    """Returns the major and minor version."""
    import pyspark

    return _minor(pyspark.__version__)


def require_matching_spark_home() -> None:
    """PySpark calls into the JVM's classes, which change with each minor version. Patch versions may differ."""
    import pyspark

    if not (home := os.environ.get("SPARK_HOME")):
        return
    for jar in Path(home, "jars").glob("spark-core_*.jar"):
        if (found := _CORE_JAR.fullmatch(jar.name)) and _minor(found[1]) != pyspark_version():
            wanted = ".".join(map(str, pyspark_version()))
            raise BuildError(
                f"SPARK_HOME ({home}) has Spark {found[1]}, but the installed PySpark is {pyspark.__version__}",
                hint=f"Unset SPARK_HOME to use PySpark's own Spark, or point it to Spark {wanted}. To use that Spark, "
                "install the same version of PySpark (4.1 or 4.2), or reach a later one through Spark Connect (sc://).",
            )


def _minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
