"""Flowman's kinds that are refused, and what to do without each. A plug-in may still bring one."""

_STREAMING = "Streaming is not supported. Build in batches, and let a sensor start them."
_DELTA = "Delta Lake is not supported. A 'file' relation with 'format: parquet' is published atomically."
_JDBC = "Databases are not supported yet. A 'generic' relation with 'format: jdbc' reads and writes a table."
_HIVE = "Hive is not supported yet. A 'file' relation reads and writes a table's folder."
_JDBC_RELATIONS = ("jdbcTable", "jdbcQuery", "jdbcView", "sqlserver")
_HIVE_RELATIONS = ("hiveTable", "hiveView", "hiveQuery")

LACKING: dict[str, dict[str, str]] = {
    "mapping": {"stream": _STREAMING, "readStream": _STREAMING},
    "relation": {
        "kafka": _STREAMING,
        "deltaFile": _DELTA,
        "deltaTable": _DELTA,
        "hiveUnionTable": "Write each version to a relation of its own, and read them with a 'union' mapping.",
        **dict.fromkeys(_JDBC_RELATIONS, _JDBC),
        **dict.fromkeys(_HIVE_RELATIONS, _HIVE),
        "jdbc": f"It is an old name of 'jdbcTable' and 'jdbcQuery'. {_JDBC}",
        "table": f"It is an old name of 'hiveTable'. {_HIVE}",
        "view": f"It is an old name of 'hiveView'. {_HIVE}",
    },
    "target": {
        "stream": _STREAMING,
        "deltaVacuum": "Delta Lake is not supported. A 'file' relation keeps no old versions to vacuum.",
        "merge": "It needs a database or Delta Lake. An 'upsert' mapping merges rows by key.",
        "jdbcCommand": "Databases are not supported yet.",
        "hiveDatabase": _HIVE,
    },
}
