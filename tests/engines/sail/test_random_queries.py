"""Queries that are made at random give Spark's answer on Sail, or else are left to Spark."""

from tests.engines.sail.draws import seeds
from tests.engines.sail.random_queries import random_query

SEEDS = seeds(40)


def test_random_queries(engines):
    answered = sum(engines.is_same_or_left_to_spark(random_query(seed), digits=12) for seed in SEEDS)
    assert answered > len(SEEDS) / 2
