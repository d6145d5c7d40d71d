"""Assertion kinds."""
