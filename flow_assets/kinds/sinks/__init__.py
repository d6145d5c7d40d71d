"""Metric sink kinds."""
