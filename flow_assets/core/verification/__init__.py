"""Makes a Pandera schema of a relation's checks, and validates rows with it in one pass."""
