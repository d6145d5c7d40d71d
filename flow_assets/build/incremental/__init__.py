"""Appends, merges and running totals, each of which applies an input only once."""
