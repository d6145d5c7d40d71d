# For `dagster dev` in this folder, when DAGSTER_HOME is not set.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    # Each run starts a Spark of its own.
    max_concurrent_runs: 2
