import re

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


def test_of_a_link_only_the_link_goes(shop):
    deleting(shop, "$data/link", "recursive: false")
    (shop.data / "link").symlink_to(shop.put("real/file", "kept").parent)
    shop.build()
    assert [path.name for path in shop.data.iterdir()] == ["real"]
    assert contents(shop.data) == {"real/file": b"kept"}


def test_a_command_keeps_the_order_of_the_job_and_builds_again_what_was_deleted(shop):
    shop.put("in", "1")
    shop.define("""
        targets:
          wipe: {kind: deleteFile, location: $data/out}
          stage: {kind: copyFile, source: $data/in, target: $data/tmp/staged}
          export: {kind: copyFile, source: $data/tmp/staged, target: $data/out/file}
          clean: {kind: deleteFile, location: $data/tmp}
          aside: {kind: copyFile, source: $data/in, target: $data/aside}
        jobs:
          main: {targets: [wipe, stage, export, clean, aside]}
    """)
    for built in (["stage", "export", "clean", "aside"], ["wipe", "stage", "export", "clean"]):
        result = shop.command("job", "build", "main")
        assert re.findall(r"(\w+): built", result.stderr) == built, result.stderr
        assert (shop.data / "out/file").read_text() == "1"
        assert not (shop.data / "tmp").exists()
    shop.build(only=["stage", "export"])
    assert shop.plan()["export"].reason == "target 'wipe' deletes its output"
