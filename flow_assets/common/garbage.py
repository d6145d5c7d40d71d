"""Tunes Python's garbage collector for a process of our own."""

import gc

_OBJECTS_AT_START, _OBJECTS_LATER = 1_000_000, 100_000


def collect_rarely() -> None:
    """Dagster, PySpark and a project load many objects that stay. Looking through them often costs seconds."""

    def after_the_first(phase: str, _: object) -> None:
        if phase == "stop":
            gc.callbacks.remove(after_the_first)
            gc.freeze()
            gc.set_threshold(_OBJECTS_LATER)

    gc.set_threshold(_OBJECTS_AT_START)
    gc.callbacks.append(after_the_first)
