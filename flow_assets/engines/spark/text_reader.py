"""Has Spark's JSON or CSV reader parse the texts in a frame. PySpark takes a frame there only from 4.2 on."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Literal

from flow_assets.common.errors import BuildError
from flow_assets.engines.choice import require_spark
from flow_assets.engines.spark import F, T, sql
from flow_assets.engines.spark.master import cluster_of
from flow_assets.engines.spark.session import is_connect
from flow_assets.engines.spark.version import pyspark_version

# A text may hold line breaks, so the control character "record separator" ends it in a file.
_SEPARATOR = "\x1e"


def read_texts(
    texts: sql.DataFrame,
    file_format: Literal["json", "csv"],
    options: Mapping[str, str],
    schema: T.StructType | None = None,
) -> sql.DataFrame:
    """Parses the one column of `texts`, which has no NULL. Without a schema, Spark infers one."""
    spark = texts.sparkSession
    reader = spark.read.options(**options)
    reader = reader if schema is None else reader.schema(schema)
    read: Callable[..., sql.DataFrame] = getattr(reader, file_format)
    if pyspark_version() >= (4, 2):
        return read(texts)
    require_spark("parsing a column of texts with PySpark 4.1")
    if not is_connect(spark):
        return read(texts.rdd.map(itemgetter(0)))
    return _through_files(texts, read)


def _through_files(texts: sql.DataFrame, read: Callable[..., sql.DataFrame]) -> sql.DataFrame:
    """Spark Connect has no RDDs, but a server on this machine can read a temporary folder."""
    hint = "Install PySpark 4.2 as the client: pip install 'pyspark[connect]==4.2.*'"
    if cluster_of(texts.sparkSession):
        raise BuildError("PySpark 4.1 cannot have a remote Spark Connect server parse JSON or CSV texts", hint=hint)
    texts = texts.toDF("value").localCheckpoint()
    if not texts.where(F.col("value").contains(_SEPARATOR)).isEmpty():
        raise BuildError("through Spark Connect, PySpark 4.1 cannot parse a text with the character U+001E", hint=hint)
    with tempfile.TemporaryDirectory(prefix="flow-assets-") as folder:
        path = f"file://{folder}/texts"
        texts.write.text(path, lineSep=_SEPARATOR)
        return read(path, lineSep=_SEPARATOR, multiLine=False, encoding="UTF-8").localCheckpoint()
