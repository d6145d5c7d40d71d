"""The kinds of the YAML for Hive."""
