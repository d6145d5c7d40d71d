"""The user's own Python: finding it without running it, importing it, and calling it on Spark's executors.

`importing`, `values` and `calling` are sent to executors by value, so they import nothing else of ours.
"""
