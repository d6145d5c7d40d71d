"""Finds the upstream partitions that are out of date, and the targets that build them."""
