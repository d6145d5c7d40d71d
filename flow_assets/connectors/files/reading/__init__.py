"""Reads input files, with Spark where that reads them correctly and otherwise in Python."""
