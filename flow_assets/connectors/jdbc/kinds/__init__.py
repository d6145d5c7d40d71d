"""The kinds of the YAML for databases."""
