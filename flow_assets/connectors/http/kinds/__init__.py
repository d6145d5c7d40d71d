"""The kinds of the YAML for HTTP."""
