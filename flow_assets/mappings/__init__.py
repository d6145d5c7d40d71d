"""Mapping kinds."""
