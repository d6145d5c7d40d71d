"""Makes archives, and reads them without Spark."""

import io
import json
import tarfile
import zipfile

from flow_assets.connectors.files.formats import Format
from flow_assets.core.parsing.archives import Unpacker
from flow_assets.core.parsing.limits import DocumentLimits
from flow_assets.core.parsing.records import Parser
from loader.field_types import STRING, Column


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members, compression="gz"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name) if isinstance(name, str) else name
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return packed.getvalue()


def workbook(**sheets):
    """Each sheet is a list of rows."""
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(packed := io.BytesIO())
    return packed.getvalue()


def station(name):
    return f"<obs><id>{name}</id></obs>"


def records(content, *, name="feed", format="xml", columns=None, members=None, limits=None, detects=True, **options):
    """Each record after its document's name; and what was detected."""
    limits, columns, notes = DocumentLimits(**limits or {}), columns or [Column("id", STRING)], set()
    parser = Parser(Format(format, {"rowTag": "obs"} | options), limits, detects)
    documents = Unpacker(name, f"/in/{name}", limits, members).documents(io.BytesIO(as_bytes(content)))
    return [(each.name, record) for each in documents for record in parser.records(each, columns, notes)], notes


def read(content, **arguments):
    """Each record's name with its values, or with the reason for which it is rejected."""
    return [(name, record.reason or json.loads(record.text)) for name, record in records(content, **arguments)[0]]


def values(content, **arguments):
    return [value for _, value in read(content, **arguments)]
