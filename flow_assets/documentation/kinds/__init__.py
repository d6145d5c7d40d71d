"""The kinds that write documentation."""
