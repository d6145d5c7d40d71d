import gzip
import random
import stat
import struct
import tarfile
import tracemalloc
import zipfile
from functools import partial
from io import BytesIO

import pytest

from flow_assets.connectors.files.formats import Format
from flow_assets.core.parsing.archives import Unpacker
from flow_assets.core.parsing.limits import BadArchive, DocumentLimits
from flow_assets.core.parsing.records import Parser
from loader.field_types import STRING, Column
from loader.quantities import Size
from tests.core.parsing.packing import read, station, tarred, values, zipped

PACKERS = {"zip": zipped, **{f"tar {kind}": partial(tarred, compression=kind) for kind in ("", "gz", "bz2", "xz")}}
each_packer = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
TWO = {"a.xml": station("A"), "b.xml": station("B")}


@each_packer
def test_an_archive_is_known_by_its_bytes_and_strays_are_no_data(pack):
    strays = dict.fromkeys(["__MACOSX/a.xml", "._a.xml", "deep/.DS_Store", "Thumbs.db"], b"\0\5\26\7")
    long = "deep/" + "ü" * 200 + ".xml"
    archive = pack({"./a.xml": station("A"), **strays, long: station("B"), "index.xml": "<index><id>1</id></index>"})
    assert read(archive) == [("a.xml", {"id": "A"}), (long, {"id": "B"})]


def test_folders_and_links_are_no_data():
    link = zipfile.ZipInfo("link.xml")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert values(zipped({"folder/": "", link: "a.xml", "a.xml": station("A")})) == [{"id": "A"}]
    others = [tarfile.TarInfo(f"{number}.xml") for number in range(4)]
    for other, kind in zip(others, [tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE], strict=True):
        other.type, other.linkname = kind, "a.xml"
    assert values(tarred({"a.xml": station("A"), **dict.fromkeys(others, "")})) == [{"id": "A"}]


@each_packer
def test_a_name_that_leads_elsewhere_is_only_a_name(pack, tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    names = ["../up.xml", f"{tmp_path}/absolute.xml"]
    assert [name for name, _ in read(pack(dict.fromkeys(names, station("A"))))] == names
    assert list(tmp_path.rglob("*")) == [inner]


@pytest.mark.parametrize(("glob", "found"), [("*.xml", "ab"), ("b.xml", "b"), ("x/*", "bc"), ("*.{txt,csv}", "c")])
def test_members_are_picked_by_path_or_by_name(glob, found):
    archive = zipped({"a.xml": station("a"), "x/b.xml": station("b"), "x/c.txt": station("c")})
    assert values(archive, members=glob) == [{"id": letter} for letter in found]


def test_a_compressed_document_is_no_archive():
    assert read(gzip.compress(station("A").encode()), name="a.xml.gz") == [("a.xml.gz", {"id": "A"})]


def with_first_entry(archive, offset, packed):
    at = archive.index(b"PK\1\2") + offset
    return archive[:at] + packed + archive[at + len(packed) :]


@pytest.mark.parametrize(
    ("archive", "reason"),
    [
        (zipped(TWO, zipfile.ZIP_STORED).replace(b"<id>A", b"<id>X"), "Bad CRC-32"),
        (with_first_entry(zipped(TWO), 8, b"\1"), "it is encrypted"),
        (with_first_entry(zipped(TWO), 10, b"\11"), "compressed by method 9"),
        (with_first_entry(zipped(TWO), 24, struct.pack("<I", 5)), "Bad CRC-32"),
        (zipped(TWO).replace(b"a.xml", b"z.xml", 1), "differ"),
        (zipped(TWO | {"a.xml": zipped(TWO)}), "packed once more"),
        (tarred(TWO | {"a.xml": ""}), "it is empty"),
        (tarred(TWO | {"a.xml": f"<all>{station('A')}<obs>"}), "not well-formed XML: no element found: line 1"),
    ],
    ids=["checksum", "encrypted", "deflate64", "false size", "two names", "nested", "empty", "cut after a row"],
)
def test_a_broken_member_is_one_reject_and_the_next_is_read(archive, reason):
    (name, why), good = read(archive)
    assert (name, good) == ("a.xml", ("b.xml", {"id": "B"}))
    assert reason in why


@each_packer
def test_an_archive_that_is_cut_anywhere_fails_or_loses_nothing(pack):
    archive, failures = pack(TWO), 0
    for length in range(0, len(archive), 1 if len(archive) < 1000 else 64):
        try:
            assert values(archive[:length], name="f.zip" if pack is zipped else "f.tar") == [{"id": "A"}, {"id": "B"}]
        except BadArchive as error:
            failures += str(error).startswith("it is ")
    assert failures > 30


@each_packer
def test_a_changed_byte_never_changes_a_value_or_crashes(pack):
    archive, chance = pack(TWO), random.Random(7)
    for _ in range(300):
        damaged = bytearray(archive)
        # A plain tar has no checksum of its content.
        damaged[chance.randrange(512 if len(archive) > 1000 else len(archive))] ^= chance.randrange(1, 256)
        try:
            found = values(bytes(damaged), name="f.zip" if pack is zipped else "f.tar")
        except BadArchive:
            continue
        assert len(found) == 2
        assert all(isinstance(got, str) or got == {"id": wanted} for got, wanted in zip(found, "AB", strict=True))


def test_a_tar_that_was_cut_before_it_was_compressed_fails():
    with pytest.raises(BadArchive, match="cut short or corrupt"):
        read(gzip.compress(tarred(TWO, "")[:1024]))


def test_a_tar_with_another_behind_it_fails():
    with pytest.raises(BadArchive, match="more follows the mark of its end"):
        read(tarred(TWO) + tarred(TWO))


def test_a_tar_header_is_not_read_into_memory_whatever_its_size():
    with pytest.raises(BadArchive, match="header is too long"):
        read(tarred({"a" * 2_000_000: station("A")}))


@each_packer
def test_limits_count_every_entry_and_the_bytes_that_come_out(pack):
    archive = pack({"a.xml": f"<all>{station('A') * 5000}</all>", ".hidden": "", "b.xml": station("B")})
    assert len(read(archive, limits={"members": 3, "unpacked_size": Size(120_000)})) == 5001
    with pytest.raises(BadArchive, match="it has more than 2 members"):
        read(archive, limits={"members": 2})
    with pytest.raises(BadArchive, match="it unpacks to more than 100,000 bytes"):
        read(archive, limits={"unpacked_size": Size(100_000)})


def test_a_size_that_a_header_only_claims_is_not_counted():
    archive = with_first_entry(zipped(TWO), 24, struct.pack("<I", 3_000_000_000))
    assert values(archive) == [{"id": "A"}, {"id": "B"}]


@pytest.mark.parametrize("format", ["xml", "json"])
def test_memory_does_not_grow_with_a_member(format):
    row = station("x" * 10_000) if format == "xml" else f'{{"id": "{"x" * 10_000}"}}\n'
    archive = zipped({"big": f"<all>{row * 6000}</all>" if format == "xml" else row * 6000})
    parser, columns = Parser(Format(format, {"rowTag": "obs"}), DocumentLimits()), [Column("id", STRING)]
    tracemalloc.start()
    try:
        documents = Unpacker("feed", "feed", DocumentLimits(), None).documents(BytesIO(archive))
        count = sum(not record.reason for document in documents for record in parser.records(document, columns, set()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (count, peak < 20_000_000) == (6000, True)
