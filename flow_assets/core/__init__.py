"""The abstract kinds, and what runs them: execution, conversion, verification, metrics and lineage."""
