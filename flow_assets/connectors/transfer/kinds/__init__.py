"""The kinds of the YAML for file transfers."""
