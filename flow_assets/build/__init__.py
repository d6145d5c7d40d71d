"""Building one partition: decide, lock, stage, verify, publish. Free of Dagster."""
