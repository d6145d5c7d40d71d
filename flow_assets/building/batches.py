"""Gives an append the id of the one that it retries, so that rows are never added twice."""

import fcntl
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def open_batch(state: Path, work: str, fresh_id: str) -> Iterator[str]:
    """`work` names the destination and everything that decides the rows.

    A file stands for the batch until the block ends well. One that nobody holds is from a build
    that died or failed, perhaps after its commit, and the next build of the same work takes it over.
    """
    folder, batch, marker = state / "open-batches", fresh_id, None
    with ExitStack() as held:
        # Without a state folder, Dagster's own retries are still recognised by `fresh_id`.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            for path in [*sorted(folder.glob(f"{work}.*.v1")), folder / f"{work}.{uuid.uuid4().hex}.v1"]:
                file = held.enter_context(path.open("a+"))
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if not path.read_text():
                        file.write(fresh_id)
                        file.flush()
                    batch, marker = path.read_text(), path
                    break
        yield batch
        if marker:
            marker.unlink(missing_ok=True)
