"""Writes a mapping's rows to a place that no relation owns."""

import uuid
from collections.abc import Mapping
from typing import Any

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.writing.text import write_rows
from flow_assets.core.execution import Execution
from flow_assets.engines.spark.errors import attributed
from flow_assets.storage.store import join
from loader.references import Ref


def save_new(mapping: Ref[Any], folder: str, form: str, options: Mapping[str, str], execution: Execution) -> None:
    """Refuses a folder that holds anything. The files appear only once Spark has written them all."""
    store = execution.stores.of(folder)
    found = store.entries(folder)
    if store.stat(folder) or (found and (found.files or found.folders)):
        raise BuildError(f"{folder} already exists", hint="Name a new folder, or remove this one first.")
    frame = execution.frame(mapping)
    scratch = execution.files.scratch(join(folder, f"_saving-{uuid.uuid4().hex}"))
    scratch_store = execution.stores.of(scratch)
    try:
        with attributed(mapping.origin):
            write_rows(frame, Format(form, options), execution.files.path(scratch), [], mapping.origin, execution)
        written = [file for file in scratch_store.walk(scratch) if not file.name.endswith(".crc")]
        store.move_in([(file, folder + file.uri.removeprefix(scratch)) for file in written])
    except BaseException:
        execution.interrupt()
        raise
    finally:
        scratch_store.delete_tree(scratch)
        if found is None:
            store.remove_if_empty(folder)
