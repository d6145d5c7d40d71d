"""The kinds of the YAML that belong to no connector, one module each."""
