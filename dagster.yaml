# For `dagster dev` in this folder, when DAGSTER_HOME is not set.
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
concurrency:
  runs:
    # Each run starts a Spark of its own.
    max_concurrent_runs: 2
