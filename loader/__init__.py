"""Flowman's YAML in, an asset graph out. Internal: the public API is `flow_assets`."""
