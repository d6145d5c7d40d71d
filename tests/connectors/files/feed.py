"""A project that copies the files of the relation `feed`, and keeps their rejects."""


def define(shop, keys, location="$data/in"):
    shop.define(f"""
        relations:
          feed: {{kind: file, location: "{location}", {keys}}}
          out: {{kind: file, format: parquet, location: $data/out}}
          rejects: {{kind: file, format: parquet, location: $data/out_rejects}}
        mappings:
          feed: {{kind: relation, relation: feed}}
        targets:
          out: {{kind: relation, mapping: feed, relation: out}}
        """)


def rejects(shop):
    """Source, record and reason."""
    shop.define(
        """
        mappings:
          stored: {kind: relation, relation: rejects}
          rejects: {kind: project, input: stored, columns: [reject_source, reject_record, reject_reason]}
        """,
        "rejects",
    )
    return shop.rows("rejects")
