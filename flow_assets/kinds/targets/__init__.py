"""Target kinds."""
