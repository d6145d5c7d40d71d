"""What a build measured, and how that is recorded."""
