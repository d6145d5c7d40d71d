"""The `flow-assets` command."""
