"""Parses CSV, JSON, XML and Excel in Python, also from archives, and hands the records to Spark."""
