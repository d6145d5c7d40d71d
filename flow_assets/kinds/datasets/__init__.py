"""Dataset kinds."""
