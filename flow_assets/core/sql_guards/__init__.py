"""The project's SQL, rewritten so that it loses no value in silence."""
