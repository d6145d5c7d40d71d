"""What a sensor decides: which files changed, which partitions that makes stale, and what to run next."""
