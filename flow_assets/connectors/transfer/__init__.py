"""Moves files byte for byte: what a source holds, and the places that it can be brought to."""
