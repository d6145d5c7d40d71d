"""Dagster's run side: asset bodies, resources, events and the instance."""
