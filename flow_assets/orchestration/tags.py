"""The tags of a run: Dagster's, whose names it does not export, and ours."""

BACKFILL_TAG, PARTITION_TAG = "dagster/backfill", "dagster/partition"
RUN_KEY_TAG, MAX_RETRIES_TAG = "dagster/run_key", "dagster/max_retries"
PROJECT_TAG, TRIGGER_TAG = "flow_assets/project", "flow_assets/trigger"
