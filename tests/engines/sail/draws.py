"""DIFFERENTIAL_ROUNDS multiplies the number of random cases, and DIFFERENTIAL_SEED draws other ones."""

import os

ROUNDS = int(os.environ.get("DIFFERENTIAL_ROUNDS", "1"))
SEED = int(os.environ.get("DIFFERENTIAL_SEED", "0"))


def seeds(per_round=1):
    """Runs with different seeds share none of these."""
    first = SEED * 10**6
    return range(first, first + per_round * ROUNDS)
