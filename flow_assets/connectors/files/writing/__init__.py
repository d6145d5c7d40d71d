"""Stages and publishes output files."""
