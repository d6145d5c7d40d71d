"""The kinds of the YAML for files."""
