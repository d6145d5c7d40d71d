"""Listing, staging and publishing files. Knows nothing of Spark, Dagster or targets."""
