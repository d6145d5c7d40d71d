"""Check kinds. `flow_assets.verifying` turns them into a Pandera schema and runs it."""
