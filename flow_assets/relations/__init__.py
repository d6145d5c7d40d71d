"""Relation kinds."""
