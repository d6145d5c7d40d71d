"""One package for each external system. The kinds in its `kinds` package are found automatically."""
