"""Column lineage: which columns of which relations each written column is computed from. Needs no Spark."""
