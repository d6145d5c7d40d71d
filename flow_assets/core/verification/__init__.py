"""The verify phase: from declared checks to a Pandera schema, and from that schema to findings."""
