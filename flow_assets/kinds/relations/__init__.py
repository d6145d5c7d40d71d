"""Relation kinds that store nothing."""
