"""Tables and views of a Hive metastore. Their rows are files, which are staged and published like any others."""
