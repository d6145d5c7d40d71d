"""Sail, a Spark Connect server that needs no Java. Only plans that are proved to give Spark's answer reach it."""
