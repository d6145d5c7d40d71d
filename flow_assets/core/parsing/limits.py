"""How much a file may unpack to, and the two ways in which reading one can fail."""

from loader.models import Model
from loader.quantities import Size


class BadArchive(Exception):
    """An archive is cut short, corrupt or over a limit, so its contents are unknown. The message says why."""


class BadDocument(Exception):
    """One document cannot be read. The text says why."""


class DocumentLimits(Model):
    members: int = 100_000
    """Entries of one archive, whether or not they are read. More is an error."""
    unpacked_size: Size = Size(2_000_000_000)
    """What one archive or compressed file really unpacks to. More is an error."""
    record_size: Size = Size(32_000_000)
    """The text of one row. A document with a longer one is broken."""

    def check_record(self, characters: int) -> None:
        if characters > self.record_size:
            raise BadDocument(f"a record is longer than {self.record_size:,} characters ('limits.recordSize')")
