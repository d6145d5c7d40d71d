"""Relations on S3, from YAML to rows."""

import json

import pytest

from tests.minio import Bucket, with_connector
from tests.support import contents
from tests.weather_project.expected import assert_matches_expected

MODES = """
    relations:
      raw: {kind: file, location: $root/raw, partitions: {name: year, type: int}, schema: {fields: {name: city}}}
      whole: {kind: file, format: parquet, location: $root/whole}
      dynamic: {kind: file, format: parquet, location: $root/dynamic, partitions: {name: year, type: int}}
      log: {kind: file, format: json, location: $root/log, partitions: {name: day}}
      copy: {kind: file, format: csv, location: $data/copy}
    mappings:
      raw: {kind: relation, relation: raw}
      dynamic: {kind: relation, relation: dynamic}
      fresh: {kind: relation, relation: raw, partitions: {year: [2013, 2015]}}
    targets:
      whole: {kind: relation, mapping: raw, relation: whole}
      dynamic: {kind: relation, mapping: raw, relation: dynamic}
      log: {kind: relation, mapping: fresh, relation: log, mode: append, partition: {day: "a b:c"}}
      copy: {kind: relation, mapping: dynamic, relation: copy}
    jobs:
      main: {targets: [copy, whole, dynamic, log]}
"""


@pytest.mark.parametrize("connector", [False, True], ids=["through the cache", "through Spark's connector"])
def test_every_way_of_writing(shop, bucket, connector):
    def build():
        if not connector:
            return shop.build()
        result = shop.command("job", "build")
        assert result.returncode == 0, result.stderr
        assert not (shop.folder / ".flow-assets" / "s3-cache").exists()
        return None

    if connector:
        with_connector(shop)
    shop.define(MODES)
    shop.environment["root"] = f"s3n://{bucket.name}/my data"
    bucket.put_all(
        {"my data/raw/year=2013/a [1].csv": "Oslo\n", "my data/raw/year=2014/é+.csv": "Bern\n", "my data/raw/": ""}
    )
    build()
    bucket.delete("my data/raw/year=2013/a [1].csv")
    bucket.put("my data/raw/year=2015/b.csv", "Rome\n")
    build()

    new = [("Bern", 2014), ("Rome", 2015)]
    assert (shop.stored("whole"), shop.stored("dynamic")) == (new, new)
    assert shop.stored("copy") == [(city, str(year)) for city, year in new]
    assert [(row[0], row[2]) for row in shop.stored("log")] == [(c, "a b:c") for c in ("Oslo", "Rome")]
    assert {decision.reason for decision in shop.plan().values()} == {"up to date", "this input has been appended"}
    assert not [key for key in bucket.list() if "_staging" in key or "dynamic/year=2013" in key]
    listed = json.loads(bucket.get("my data/whole/_manifest.json"))["files"]
    assert {key.rpartition("/")[2] for key in bucket.list("my data/whole/")} == {*listed, "_manifest.json", "_SUCCESS"}


def test_an_unreadable_object_is_named_by_its_url(shop, bucket):
    shop.define(MODES)
    shop.environment["root"] = bucket.url
    bucket.put("raw/year=2013/cut.csv.gz", b"\x1f\x8b\x08\x00")
    assert f"cannot read {bucket.url}/raw/year=2013/cut.csv.gz:" in str(shop.run(only=["whole"])["whole"].error)


def test_the_noaa_profile_reads_a_public_bucket_without_signing(shop, minio, real_data, connect_url):
    noaa = Bucket.create(minio, "noaa-isd-pds")
    noaa.upload(real_data / "isd" / "2013", "data/2013")
    noaa.put("isd-history.csv", (real_data / "isd" / "isd-history" / "isd-history.csv").read_bytes())
    noaa.make_public()
    shop.use_weather_project(None)
    del shop.environment["srcdir"]
    shop.profiles = ["noaa"]
    # Keys that the server would refuse, were they used.
    wrong = {"AWS_ACCESS_KEY_ID": "unknown", "AWS_SECRET_ACCESS_KEY": "unknown"}
    environment = {"AWS_ENDPOINT_URL": minio.url, "SPARK_REMOTE": connect_url, **wrong}

    result = shop.command("job", "build", "main", env=environment)
    assert result.returncode == 0, result.stderr
    assert "measurements 2013: writing: downloading" in result.stderr
    assert_matches_expected(shop, real_data, "2013")
    again = shop.command("job", "build", "main", "--force", "-t", "stations", env=environment)
    assert (again.returncode, "downloading" in again.stderr) == (0, False)
    assert not contents(shop.folder / ".flow-assets" / "s3-cache" / "v1" / "work")
