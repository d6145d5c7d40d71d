"""No HDFS runs here. A local folder stands in, behind pyarrow's and Hadoop's own file system interfaces."""

import itertools
import uuid

import pytest
from pyarrow import fs

from flow_assets.common.errors import StorageError
from flow_assets.engines.spark.session import temporary_settings
from flow_assets.storage.hdfs import HdfsStore
from flow_assets.storage.stores import Stores
from loader.errors import FlowAssetsError
from tests.storage.test_s3_builds import MODES
from tests.support import contents


class Stopped(BaseException):
    pass


class LikeHdfs(fs.SubTreeFileSystem):
    """Its rename replaces nothing. It can stop before its n-th change."""

    changes_left = -1

    def change(self):
        self.changes_left -= 1
        if self.changes_left == -1:
            raise Stopped

    def move(self, source, destination):
        self.change()
        if self.get_file_info(destination).type != fs.FileType.NotFound:
            raise OSError(f"{destination} exists")
        super().move(source, destination)

    def delete_file(self, path):
        self.change()
        super().delete_file(path)


class Failing(LikeHdfs):
    """Answers as pyarrow does for HDFS when a call fails. `fails` is asked before each look-up."""

    def fails(self):
        return False

    def get_file_info(self, asked):
        if not self.fails():
            return super().get_file_info(asked)
        if isinstance(asked, str):
            return fs.FileInfo(asked, fs.FileType.NotFound)
        if asked.allow_not_found:
            return []
        raise OSError("HDFS list directory failed")

    def move(self, source, destination):
        fs.SubTreeFileSystem.move(self, source, destination)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "hdfs").mkdir()
    return LikeHdfs(str(tmp_path / "hdfs"), fs.LocalFileSystem())


def test_paths_without_a_scheme_are_built_on_the_default_file_system(shop, spark, files, tmp_path, monkeypatch):
    cluster, root = f"c{uuid.uuid4().hex[:8]}", tmp_path / "hdfs" / "warehouse"
    monkeypatch.setattr("flow_assets.storage.hdfs.connect", {cluster: files}.__getitem__)
    shop.define(MODES)
    shop.edit("$data/copy", "file:$data/copy")
    shop.environment["root"] = "/warehouse"
    shop.config["spark.hadoop.fs.defaultFS"] = f"hdfs://{cluster}"
    mount = {
        "fs.hdfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        f"fs.viewfs.mounttable.{cluster}.link./warehouse": root.as_uri(),
    }
    (root / "raw/year=2013").mkdir(parents=True)
    with temporary_settings(spark, mount):
        for city in ("Oslo", "Bern"):
            (root / "raw/year=2013/a.csv").write_text(city)
            assert set(shop.build().values()) == {"built"}
        assert (shop.stored("whole"), shop.stored("dynamic")) == ([("Bern", 2013)], [("Bern", 2013)])
        assert [row[0] for row in shop.stored("log")] == ["Bern", "Oslo"]
    assert shop.stored("copy") == [("Bern", "2013")]
    assert [label for label, decision in shop.plan().items() if decision.reason != "up to date"] == ["log"]
    assert not [name for name in contents(root) if "_staging" in name or "/." in name]
    assert len(list(root.glob("whole/part-*"))) == 1


@pytest.mark.parametrize("changes", range(3))
def test_a_file_that_is_being_replaced_is_never_missing(files, changes):
    store, uri = HdfsStore(files, "hdfs://c", 60), "hdfs://c/a/_manifest.json"
    store.write(uri, b"old")
    files.changes_left = changes
    with pytest.raises(Stopped):
        store.write(uri, b"new")
    assert store.read(uri) == (b"new" if changes == 2 else b"old")
    assert "_manifest.json" in store.entries("hdfs://c/a").files
    store.write(uri, b"newer")
    assert contents(files.base_path) == {"a/_manifest.json": b"newer"}


def test_a_lock_has_one_holder(files):
    store = HdfsStore(files, "hdfs://c", 60)
    lock = store.try_lock("hdfs://c/a/all.lock")
    assert store.try_lock("hdfs://c/a/all.lock") is None
    lock.release()
    store.try_lock("hdfs://c/a/all.lock").release()
    assert contents(files.base_path) == {}


def test_without_hadoops_client_the_error_says_what_to_set(shop, monkeypatch, tmp_path):
    for variable in ("HADOOP_HOME", "ARROW_LIBHDFS_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(FlowAssetsError, match=r"(?s)cannot reach hdfs://127.0.0.1:1.*HADOOP_HOME"):
        Stores(shop.load()).of("hdfs://127.0.0.1:1/a")


CALLS = {
    "entries": lambda store: list(store.entries("hdfs://c/a/b").files) == ["x"],
    "walk": lambda store: len(list(store.walk("hdfs://c/a"))) == 1,
    "stat": lambda store: store.stat("hdfs://c/a/b/x").size == 3,
    "read": lambda store: store.read("hdfs://c/a/b/x") == b"old",
    "drop_folder": lambda store: store.drop_folder("hdfs://c/a") or contents(store.files.base_path),
    "delete": lambda store: store.delete(["hdfs://c/a/b/x"]) or not contents(store.files.base_path),
    "delete_tree": lambda store: store.delete_tree("hdfs://c/a") or not contents(store.files.base_path),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("stored_as", ["x", ".x.next"])
def test_a_failed_look_up_is_never_taken_for_absence(tmp_path, call, stored_as):
    store = HdfsStore(Failing(str(tmp_path), fs.LocalFileSystem()), "hdfs://c", 60)
    for first, length in itertools.product(range(4), (1, 2, 3, 1000)):
        (tmp_path / "a/b").mkdir(parents=True, exist_ok=True)
        (tmp_path / "a/b" / stored_as).write_bytes(b"old")
        store.files.fails = (first <= number < first + length for number in itertools.count()).__next__
        try:
            assert CALLS[call](store)
        except StorageError:
            assert length > 1
            assert contents(tmp_path) == {f"a/b/{stored_as}": b"old"}


def test_a_failed_look_up_hides_no_holder_of_a_lock(tmp_path):
    store = HdfsStore(Failing(str(tmp_path), fs.LocalFileSystem()), "hdfs://c", 60)
    lock = store.try_lock("hdfs://c/a/all.lock")
    for failing in range(6):
        store.files.fails = (number == failing for number in itertools.count()).__next__
        assert store.try_lock("hdfs://c/a/all.lock") is None
    lock.release()


def test_what_is_absent_is_no_error(files):
    store = HdfsStore(files, "hdfs://c", 60)
    store.write("hdfs://c/file", b"1")
    for uri in ("hdfs://c/a/b/c", "hdfs://c/file/below"):
        assert (store.entries(uri), store.stat(uri), store.read(uri)) == (None, None, None)
        store.delete([uri])
        store.delete_tree(uri)
    store.delete_tree("hdfs://c/file")
    assert (store.entries("hdfs://c/file"), contents(files.base_path)) == (None, {"file": b"1"})
