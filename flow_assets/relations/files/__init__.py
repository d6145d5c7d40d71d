"""The parts of the `file` relation."""
