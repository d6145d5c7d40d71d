"""Hook kinds."""
