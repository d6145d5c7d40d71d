"""What happens when the rows that Sail has computed cannot be stored."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from flow_assets.engines.fallback import NeedsSpark


@contextmanager
def handing_over() -> Iterator[None]:
    """Spark may need less memory or disk, or hold a value that Arrow refuses. If not, it reports the failure."""
    try:
        yield
    except (pa.ArrowException, OSError, MemoryError, OverflowError) as error:
        raise NeedsSpark(f"an error in storing Sail's rows ({' '.join(str(error).split())[:200]})") from error
