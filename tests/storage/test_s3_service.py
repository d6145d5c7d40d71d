"""What Amazon's S3 documents, where MinIO in its usual set-up is more forgiving."""

import json
import zlib
from base64 import b64encode

import pytest

from flow_assets.common.errors import StorageError
from flow_assets.storage import s3
from tests.storage.faulty_proxy import faulty_proxy
from tests.storage.test_s3 import S3A, fetched, store_of


@pytest.fixture
def proxy(minio, bucket, monkeypatch):
    monkeypatch.setattr(s3, "_FIRST_PAUSE", 0)
    with faulty_proxy(minio.port) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        yield server


def reply(status, content, *headers):
    return status, [("Content-Length", len(content)), *headers], content.encode()


def refusal(status, code):
    return reply(status, f"<Error><Code>{code}</Code><Message>No.</Message></Error>")


CONFLICT = refusal(409, "ConditionalRequestConflict")


def allow_strangers(shop, bucket, *statements):
    """The project then has these rights alone."""
    rights = [{"Effect": "Allow", "Principal": "*", **each} for each in statements]
    policy = json.dumps({"Version": "2012-10-17", "Statement": rights})
    bucket.server.client.put_bucket_policy(Bucket=bucket.name, Policy=policy)
    shop.config[f"{S3A}aws.credentials.provider"] = "AnonymousAWSCredentialsProvider"


def on_objects(bucket, keys, *actions):
    return {"Action": [f"s3:{action}Object" for action in actions], "Resource": f"arn:aws:s3:::{bucket.name}/{keys}"}


def listing(bucket, prefixes):
    condition = {"StringLike": {"s3:prefix": prefixes}}
    return {"Action": "s3:ListBucket", "Resource": f"arn:aws:s3:::{bucket.name}", "Condition": condition}


def test_the_right_to_get_one_file_and_rights_below_a_location_are_enough(shop, bucket):
    bucket.put("in/cities.csv", "Oslo\n")
    writing = on_objects(bucket, "data/out/*", "Get", "Put", "Delete"), listing(bucket, "data/out/*")
    allow_strangers(shop, bucket, on_objects(bucket, "in/cities.csv", "Get"), *writing)
    shop.define(f"""
        relations:
          raw: {{kind: file, location: "{bucket.url}/in/cities.csv", schema: {{fields: {{name: city}}}}}}
          out: {{kind: file, format: parquet, location: "{bucket.url}/data/out"}}
        mappings: {{raw: {{kind: relation, relation: raw}}}}
        targets: {{out: {{kind: relation, mapping: raw, relation: out}}}}
    """)
    assert [shop.build()["out"], shop.build()["out"], shop.stored("out")] == ["built", "skipped", [("Oslo",)]]


@pytest.mark.parametrize("prefixes", ["*", "elsewhere/*"])
def test_an_object_that_may_not_be_read_is_not_taken_for_absent(shop, bucket, prefixes):
    bucket.put("in/a", "x")
    allow_strangers(shop, bucket, listing(bucket, prefixes))
    with pytest.raises(StorageError, match=r"cannot read .*/in/a: access is denied"):
        store_of(shop, bucket.url).stat(f"{bucket.url}/in/a")


def test_a_conflict_is_tried_again_and_loses_no_lease(shop, bucket, proxy):
    store = store_of(shop, bucket.url)
    proxy.faults = [CONFLICT] * 2
    store.replace(f"{bucket.url}/m", b"ours", None)
    assert bucket.get("m") == b"ours"
    lock = store.try_lock(f"{bucket.url}/x.lock")
    proxy.faults = [None, *[CONFLICT] * s3.ATTEMPTS]
    with pytest.raises(StorageError, match="ConditionalRequestConflict"):
        lock.is_held()
    assert lock.is_held()
    lock.release()


def test_a_download_that_fails_its_checksum_starts_over(shop, bucket, proxy):
    bucket.put_all({"a": "right", "b": "right"})
    garbled = reply(200, "wrong", ("x-amz-checksum-crc32", b64encode(zlib.crc32(b"right").to_bytes(4)).decode()))
    proxy.faults = [None, garbled]
    assert fetched(shop, bucket, "a") == [b"right"]
    proxy.faults = [None, *[garbled] * s3.ATTEMPTS]
    with pytest.raises(StorageError, match="its checksum was wrong"):
        fetched(shop, bucket, "b")


def test_an_archived_object_says_what_to_do(shop, bucket, proxy):
    bucket.put("a", "x")
    proxy.faults = [None, refusal(403, "InvalidObjectState")]
    with pytest.raises(StorageError, match="/a: it is archived, and has to be restored first"):
        fetched(shop, bucket, "a")


def test_keys_that_xml_cannot_hold_are_listed_and_deleted(shop, bucket):
    names = ["a\x10b", "c\rd", "e+f %41&<", "plain"]
    bucket.put_all({f"in/{name}": "x" for name in names})
    store = store_of(shop, bucket.url)
    assert list(store.entries(f"{bucket.url}/in").files) == names
    store.delete_tree(f"{bucket.url}/in")
    assert bucket.list() == []


def test_a_key_that_fails_in_a_successful_delete_is_tried_alone(shop, bucket, proxy):
    bucket.put_all({"a": "x", "b": "x"})
    store = store_of(shop, bucket.url)

    def failing(key):
        return reply(200, f"<DeleteResult><Error><Key>{key}</Key><Code>InternalError</Code></Error></DeleteResult>")

    proxy.faults = [failing("a")]
    store.delete([f"{bucket.url}/a"])
    proxy.faults = [failing("b"), refusal(403, "AccessDenied")]
    with pytest.raises(StorageError, match=r"cannot delete .*/b: access is denied"):
        store.delete([f"{bucket.url}/b"])
    assert bucket.list() == ["b"]


def test_an_empty_page_does_not_end_a_listing(shop, bucket, proxy):
    bucket.put_all({"in/a": "x", "in/b": "x"})
    token = bucket.server.client.list_objects_v2(Bucket=bucket.name, Prefix="in/", MaxKeys=1)["NextContinuationToken"]
    more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
    proxy.faults = [reply(200, f"<ListBucketResult>{more}</ListBucketResult>")]
    assert list(store_of(shop, bucket.url).entries(f"{bucket.url}/in").files) == ["b"]


def test_the_folder_markers_of_emr_are_no_files(shop, bucket):
    bucket.put_all({"in/year=2013_$folder$": "", "in/year=2013/a": "x", "empty/year=2014_$folder$": ""})
    store, folder = store_of(shop, bucket.url), f"{bucket.url}/in"
    assert store.entries(folder).files == {}
    assert [file.name for file in [*store.walk(folder), *store.scan(folder, "", bool)]] == ["a", "a"]
    store.drop_folder(f"{bucket.url}/empty")
    assert bucket.list("empty") == []


def test_a_directory_bucket_is_not_watched(shop, bucket):
    url = "s3://shop--usw2-az1--x-s3/in"
    with pytest.raises(StorageError, match="a directory bucket lists its keys in no order"):
        store_of(shop, url).scan(url, "", bool)
