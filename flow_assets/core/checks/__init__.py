"""The base classes of checks, and the counting of the rows that fail them."""
