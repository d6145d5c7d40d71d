"""The base class of assertions, and comparisons of rows and schemas."""
