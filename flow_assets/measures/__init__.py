"""Measure kinds."""
