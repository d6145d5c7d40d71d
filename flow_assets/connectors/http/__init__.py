"""HTTP APIs as relations: paging, and replies as rows."""
