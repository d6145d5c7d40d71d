"""The kinds of the YAML for Pulsar."""
