"""Writes the rows that Sail computes. Its own writers ignore options, count nothing and drop Spark's notes."""
