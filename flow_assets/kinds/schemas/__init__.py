"""Schema kinds."""
