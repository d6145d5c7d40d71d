"""Databases: rows go through Spark's JDBC source, and everything else through SQLAlchemy."""
