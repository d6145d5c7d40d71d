"""Notes that are kept with the data, as this release and earlier ones store them."""

import json

import pytest

from flow_assets.common.errors import StorageError
from flow_assets.connectors.jdbc.manifests import JdbcManifests
from flow_assets.core.relations.destination import Mode
from flow_assets.storage.notes import decode_note
from tests.connectors.jdbc.rig import define_items

NOTE = {"format": "flow-assets-note", "version": 1, "values": ["work one"]}


def as_manifest(commit, *batches):
    return json.dumps({"format": "flow-assets", "version": 1, "commit": commit, "files": {}, "batches": batches})


def destination_of(shop):
    project = shop.load()
    return project.scope().entity("relation", "items").destination({}, Mode.APPEND, "w", shop.runtime(project).stores)


def test_open_batches_beside_files_are_a_note_and_are_read_from_a_manifest_too(shop):
    shop.define("relations: {items: {kind: file, format: parquet, location: $data/items}}")
    destination, file = destination_of(shop), shop.data / "items/.open-batches.w.json"
    with destination.lock():
        destination.keep_open_batches("w", ["work one"])
        assert (json.loads(file.read_text()), destination.open_batches("w")) == (NOTE, ["work one"])
        file.write_text(as_manifest("open", "work two"))
        assert destination.open_batches("w") == ["work two"]
        destination.keep_open_batches("w", [])
        assert not file.exists()


def test_a_tables_notes_are_no_manifests_and_are_read_from_manifests_too(shop, database):
    define_items(shop)
    destination = destination_of(shop)
    with destination.lock():
        destination.keep_open_batches("w", ["work one"])
    with destination.name.database.transaction() as connection:
        JdbcManifests(destination.name, connection).note_shape("declared", "first")
    stored = dict(database.run("SELECT writer, manifest FROM flow_assets_manifests"))
    assert list(map(json.loads, (stored["open w"], stored["create declared"]))) == [NOTE, NOTE | {"values": ["first"]}]
    assert destination.open_batches("w") == ["work one"]

    for writer, text in {"open w": as_manifest("open", "work two"), "create declared": as_manifest("second")}.items():
        database.run(f"UPDATE flow_assets_manifests SET manifest = '{text}' WHERE writer = '{writer}'")
    assert destination.open_batches("w") == ["work two"]
    with destination.name.database.transaction() as connection:
        manifests = JdbcManifests(destination.name, connection)
        assert [manifests.has_shape("declared", live) for live in ("first", "second")] == [False, True]


def test_a_damaged_note_is_empty_and_one_of_a_later_release_is_refused():
    for content in (b"", b"\xff", b"[]", json.dumps(NOTE | {"values": 1}).encode()):
        assert decode_note(content, "note") == []
    with pytest.raises(StorageError, match="note has format version 2; this release reads up to 1"):
        decode_note(json.dumps(NOTE | {"version": 2}).encode(), "note")
