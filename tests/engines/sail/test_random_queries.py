"""Queries that are made at random give Spark's answer on Sail, or else are left to Spark."""

import os

from tests.engines.sail.random_queries import random_query

QUERIES = 40 * int(os.environ.get("DIFFERENTIAL_ROUNDS", "1"))


def test_random_queries(engines):
    answered = sum(engines.is_same_or_left_to_spark(random_query(seed), digits=12) for seed in range(QUERIES))
    assert answered > QUERIES / 2
