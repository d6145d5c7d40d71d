import pytest

from loader.errors import FlowAssetsError
from loader.resources import Resource
from tests.support import contents


def deleting(shop, location, more=""):
    shop.define(f"targets: {{tidy: {{kind: deleteFile, location: '{location}', {more}}}}}")


@pytest.mark.parametrize("file", ["old", "old/deep/file"])
def test_deletes_what_exists_without_being_forced(shop, file):
    deleting(shop, "$data/old")
    shop.put(file, "1"), shop.put("older", "kept")
    with pytest.raises(FlowAssetsError, match="still exists"):
        shop.build(phase="verify")
    assert shop.run()["tidy"].emptied == [Resource(f"{shop.data}/old")]
    assert contents(shop.data) == {"older": b"kept"}
    assert (shop.build(), shop.build(phase="verify")) == ({"tidy": "skipped"}, {"tidy": "verified"})


def test_a_full_folder_needs_recursive(shop):
    deleting(shop, "$data/old", "recursive: false")
    file = shop.put("old/file", "1")
    with pytest.raises(FlowAssetsError, match="'recursive' is false"):
        shop.build()
    assert file.exists()


def test_refuses_the_project_folder(shop):
    deleting(shop, "${project.basedir}")
    with pytest.raises(FlowAssetsError, match="refusing"):
        shop.build()
    assert (shop.folder / "project.yml").exists()


def test_deletes_on_s3_and_nothing_that_only_begins_alike(shop, bucket):
    deleting(shop, f"{bucket.url}/old")
    bucket.put_all({"old/a": b"1", "older": b"2"})
    shop.build()
    assert bucket.list() == ["older"]
