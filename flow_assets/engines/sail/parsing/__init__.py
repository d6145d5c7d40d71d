"""Parses the part of Spark SQL that can run on Sail. All other syntax is left to Spark."""
