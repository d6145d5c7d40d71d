"""Flowman's kinds that are refused, and what to do without each. A plug-in may still bring one."""

_STREAMING = "Streaming is not supported. Build in batches, and let a sensor start them."
_DELTA = "Delta Lake is not supported. A 'file' relation with 'format: parquet' is published atomically."

LACKING: dict[str, dict[str, str]] = {
    "mapping": {"stream": _STREAMING, "readStream": _STREAMING},
    "relation": {
        "kafka": _STREAMING,
        "deltaFile": _DELTA,
        "deltaTable": _DELTA,
        "hiveUnionTable": "Write each version to a relation of its own, and read them with a 'union' mapping.",
        "jdbc": "It is an old name. Write 'jdbcTable', or for a query 'jdbcQuery'.",
        "table": "It is an old name. Write 'hiveTable'.",
        "view": "It is an old name. Write 'hiveView'.",
    },
    "target": {
        "stream": _STREAMING,
        "deltaVacuum": "Delta Lake is not supported. A 'file' relation keeps no old versions to vacuum.",
    },
}
