"""Connection kinds."""
