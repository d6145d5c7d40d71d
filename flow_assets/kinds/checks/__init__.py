"""Check kinds. `core.verification` turns them into a Pandera schema and runs it."""
