"""The interfaces that a connector implements."""
