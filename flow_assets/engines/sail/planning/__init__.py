"""Types a query by Spark's rules, and writes it as a plan that leaves Sail nothing to infer."""
