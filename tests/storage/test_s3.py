"""The S3 store against a real server, without Spark."""

import json
import os
from types import SimpleNamespace

import pytest

from flow_assets.storage.folders import matching
from flow_assets.storage.s3_cache import mirrored
from flow_assets.storage.s3_settings import S3Settings, encryption
from flow_assets.storage.stores import Stores
from loader.errors import FlowAssetsError
from tests.minio import ACCESS_KEY, SECRET_KEY
from tests.storage.faulty_proxy import Handler, faulty_proxy
from tests.support import contents, free_port, wait_for

S3A = "spark.hadoop.fs.s3a."


@pytest.fixture
def proxy(minio, bucket, monkeypatch):
    with faulty_proxy(minio.port) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        yield server


def store_of(shop, url):
    return Stores(shop.load()).of(url)


def fetched(shop, bucket, *keys):
    stores = Stores(shop.load())
    store = stores.of(bucket.url)
    with stores.cache.workspace() as workspace:
        stores.cache.provide(store, [store.stat(f"{bucket.url}/{key}") for key in keys], workspace)
        return [mirrored(workspace, f"{bucket.url}/{key}").read_bytes() for key in keys]


def test_listing_and_deleting_go_past_a_thousand_keys(shop, bucket):
    bucket.put_all({f"in/{n:04d}.csv": "x" for n in range(1050)} | {"in/": "", "in/z=1/a.csv": "x", "input/b.csv": "x"})
    store = store_of(shop, bucket.url)
    entries = store.entries(f"{bucket.url}/in")
    assert (len(entries.files), entries.folders) == (1050, ["z=1"])
    assert len(matching(store, f"{bucket.url}/i?/10*.csv")) == 50
    store.delete_tree(f"{bucket.url}/in")
    assert (bucket.list(), store.entries(f"{bucket.url}/in")) == (["input/b.csv"], None)


class TestFaults:
    def test_throttling_and_dropped_connections_are_retried(self, shop, bucket, proxy):
        bucket.put("in/a", "content")
        store = store_of(shop, bucket.url)
        for request in (lambda: store.entries(f"{bucket.url}/in").files, lambda: store.read(f"{bucket.url}/in/a")):
            proxy.faults = ["throttle", "hang up", "cut"]
            assert (bool(request()), proxy.faults) == (True, [])

    def test_a_download_that_breaks_off_goes_on_where_it_was(self, shop, bucket, proxy):
        bucket.put("big", content := os.urandom(3_000_000))
        proxy.faults = [None, "cut", "cut"]
        assert fetched(shop, bucket, "big") == [content]
        assert [headers["Range"] is not None for method, _, headers in proxy.seen if method == "GET"] == [
            False,
            True,
            True,
        ]

    def test_a_commit_whose_reply_is_lost_counts_as_made(self, shop, bucket, proxy):
        proxy.faults = ["lose the reply"]
        store_of(shop, bucket.url).replace(f"{bucket.url}/m", b"ours", None)
        assert (bucket.get("m"), [method for method, *_ in proxy.seen]) == (b"ours", ["PUT", "PUT", "GET"])

    def test_a_commit_over_another_version_is_refused(self, shop, bucket):
        store = store_of(shop, bucket.url)
        bucket.put("m", "first")
        seen = store.stat(f"{bucket.url}/m").version
        bucket.put("m", "theirs")
        for version in (seen, None):
            with pytest.raises(FlowAssetsError, match="another writer has changed"):
                store.replace(f"{bucket.url}/m", b"ours", version)
        assert bucket.get("m") == b"theirs"


@pytest.mark.parametrize(
    ("bucket_name", "settings", "problem"),
    [
        ("no-such-bucket", {}, "the bucket does not exist"),
        (None, {"aws.credentials.provider": "AnonymousAWSCredentialsProvider"}, "access is denied"),
        (None, {"access.key": "unknown", "secret.key": "whatever"}, "the access key is not known there"),
        (None, {"access.key": ACCESS_KEY, "secret.key": "a-wrong-secret"}, "the secret key is wrong"),
    ],
)
def test_a_refusal_is_one_line_and_no_secret_is_kept(shop, bucket, bucket_name, settings, problem):
    url = f"s3://{bucket_name or bucket.name}/in"
    shop.define(f"""
        mappings:
          raw: {{kind: relation, relation: {{kind: file, location: "{url}"}}}}
        targets:
          out: {{kind: relation, mapping: raw, relation: {{kind: file, location: $data/out}}}}
    """)
    shop.config = {S3A + key: value for key, value in settings.items()}
    result = shop.command("target", "build", "out")
    (line,) = [line for line in result.stderr.splitlines() if not line.startswith("out: ")]
    assert (result.returncode, line.endswith(f"mapping 'raw': cannot list {url}: {problem}")) == (3, True), (
        result.stderr
    )
    assert not [name for name, content in contents(shop.folder).items() if b"a-wrong-secret" in content]


class TestSettings:
    @pytest.fixture
    def bucket(self, bucket, monkeypatch):
        """Nothing in the environment leads to the server."""
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        bucket.put("a", "content")
        return bucket

    def settings(self, shop, minio, prefix=S3A):
        settings = {"endpoint": f"127.0.0.1:{minio.port}", "connection.ssl.enabled": "false"}
        settings |= {"access.key": ACCESS_KEY, "secret.key": SECRET_KEY}
        shop.config |= {prefix + key: value for key, value in settings.items()}

    def test_without_credentials_the_error_says_what_to_set(self, shop, bucket):
        with pytest.raises(FlowAssetsError, match=r"(?s)there are no AWS credentials.*AWS_PROFILE"):
            fetched(shop, bucket, "a")

    def test_a_buckets_own_settings_win(self, shop, minio, bucket):
        shop.config = {f"{S3A}access.key": "unused-key", f"{S3A}secret.key": "unused-secret"}
        self.settings(shop, minio, f"{S3A}bucket.{bucket.name}.")
        assert fetched(shop, bucket, "a") == [b"content"]

    def test_a_proxy_carries_every_request(self, shop, minio, bucket):
        self.settings(shop, minio)
        with faulty_proxy(minio.port) as proxy:
            settings = {"host": "127.0.0.1", "port": str(proxy.server_port), "username": "u", "password": "p@ss"}
            shop.config |= {f"{S3A}proxy.{key}": value for key, value in settings.items()}
            assert fetched(shop, bucket, "a") == [b"content"]
        assert [(path, headers["Proxy-Authorization"]) for _, path, headers in proxy.seen] == [
            (f"{minio.url}/{bucket.name}/a", "Basic dTpwQHNz")
        ] * 2

    @pytest.mark.parametrize("profile", ["keys", "role"])
    def test_an_aws_profile(self, shop, minio, bucket, monkeypatch, profile):
        config = shop.write(
            "aws",
            f"""
            [profile keys]
            aws_access_key_id = {ACCESS_KEY}
            aws_secret_access_key = {SECRET_KEY}
            [profile role]
            source_profile = keys
            region = us-east-1
            role_arn = arn:minio:iam:::role/builder
            """,
        )
        for name, value in {"AWS_CONFIG_FILE": config, "AWS_PROFILE": profile, "AWS_ENDPOINT_URL": minio.url}.items():
            monkeypatch.setenv(name, str(value))
        assert fetched(shop, bucket, "a") == [b"content"]


def test_settings_that_protect_data_are_followed_or_refused():
    kms = {f"{S3A}encryption.algorithm": "SSE-KMS", f"{S3A}encryption.key": "alias/k"}
    assert encryption(kms, "b") == {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "alias/k"}
    with pytest.raises(FlowAssetsError, match="'SSE-C' is not supported"):
        encryption({f"{S3A}server-side-encryption-algorithm": "SSE-C"}, "b")
    with pytest.raises(FlowAssetsError, match=r"assumed\.role"):
        S3Settings.of({f"{S3A}aws.credentials.provider": "AssumedRoleCredentialProvider"}, "b")


class TestCache:
    def downloads(self, proxy):
        names = [path.rpartition("/")[2] for method, path, _ in proxy.seen if method == "GET"]
        proxy.seen.clear()
        return sorted(names)

    def test_an_object_is_fetched_once_for_each_etag(self, shop, bucket, proxy):
        bucket.put_all({"a": "1", "b": "2", "empty": ""})
        assert (fetched(shop, bucket, "a", "b", "empty"), self.downloads(proxy)) == ([b"1", b"2", b""], ["a", "b"])
        bucket.put("a", "3")
        assert (fetched(shop, bucket, "a", "b"), self.downloads(proxy)) == ([b"3", b"2"], ["a"])

    def test_it_keeps_to_its_size_by_dropping_what_was_used_least_recently(self, shop, bucket, proxy):
        shop.write("assets.yml", "storage: {cacheSize: 2.5kB}")
        bucket.put_all({name: name * 1000 for name in "abc"})
        for name in "abac":
            fetched(shop, bucket, name)
        self.downloads(proxy)
        assert fetched(shop, bucket, *"abc") == [name.encode() * 1000 for name in "abc"]
        assert self.downloads(proxy) == ["b"]
        assert sum(map(len, contents(shop.folder / ".flow-assets").values())) == 2000

    def test_an_object_that_changed_since_it_was_listed_is_not_taken(self, shop, bucket, tmp_path):
        stores = Stores(shop.load())
        bucket.put("a", "1")
        listed = stores.of(bucket.url).stat(f"{bucket.url}/a")
        bucket.put("a", "2")
        with pytest.raises(FlowAssetsError, match="has changed since it was listed"):
            stores.cache.provide(stores.of(bucket.url), [listed], tmp_path / "workspace")


class TestLease:
    def test_it_is_exclusive_renewed_while_held_and_gone_afterwards(self, shop, bucket):
        shop.write("assets.yml", "storage: {lease: 2s}")
        store, uri = store_of(shop, bucket.url), f"{bucket.url}/x.lock"
        lock, first = store.try_lock(uri), bucket.get("x.lock")
        wait_for(lambda: bucket.get("x.lock") != first, "a renewal")
        assert store.try_lock(uri) is None
        lock.release()
        assert bucket.list() == []

    def test_that_of_a_silent_writer_on_another_machine_runs_out(self, shop, bucket):
        store, uri = store_of(shop, bucket.url), f"{bucket.url}/x.lock"
        theirs = {"version": 1, "machine": "another", "pid": 1}
        bucket.put("x.lock", json.dumps(theirs | {"seconds": 3600}))
        assert store.try_lock(uri) is None
        bucket.put("x.lock", json.dumps(theirs | {"seconds": 1}))
        wait_for(lambda: store.try_lock(uri), "the lease to run out").release()

    def test_a_holder_that_lost_it_is_told_and_leaves_the_new_one_alone(self, shop, bucket):
        lock = store_of(shop, bucket.url).try_lock(f"{bucket.url}/x.lock")
        bucket.put("x.lock", "theirs")
        with pytest.raises(FlowAssetsError, match="another writer has taken the lock"):
            lock.confirm()
        lock.release()
        assert bucket.get("x.lock") == b"theirs"

    def test_it_does_not_come_back_when_the_new_holder_leaves_during_a_renewal(self, shop, bucket, proxy):
        class Leaving(Handler):
            def do_PUT(self):
                bucket.delete("x.lock")
                self.relay()

        lock = store_of(shop, bucket.url).try_lock(f"{bucket.url}/x.lock")
        bucket.put("x.lock", "theirs")
        proxy.RequestHandlerClass = Leaving
        assert not lock.is_held()
        lock.release()

    @pytest.mark.parametrize(
        ("silence", "delay", "is_kept"), [(3600, 0, True), (0, 45, True), (15, 50, False), (3600, 35, False)]
    )
    def test_only_a_slow_renewal_that_ends_too_late_loses_it(
        self, shop, bucket, proxy, monkeypatch, silence, delay, is_kept
    ):
        class Slow(Handler):
            def do_PUT(self):
                clock.now += delay
                self.relay()

        clock = SimpleNamespace(now=0, time=lambda: clock.now)
        monkeypatch.setattr("flow_assets.storage.lease.time", clock)
        lock = store_of(shop, bucket.url).try_lock(f"{bucket.url}/x.lock")
        clock.now, proxy.RequestHandlerClass = silence, Slow
        assert lock.is_held() == is_kept
        assert bucket.list() == (["x.lock"] if is_kept else [])
        lock.release()
