"""What happens between deciding and publishing, when the world does not hold still."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from flow_assets.core.runtime import Progress
from loader.errors import FlowAssetsError
from tests.support import contents


@pytest.fixture
def shop(shop, spark):
    shop.define("""
        relations:
          raw: {kind: file, location: $data/raw, schema: {fields: [{name: city}]}}
          out: {kind: file, location: $data/out, format: parquet}
        mappings:
          raw: {kind: relation, relation: raw}
        targets:
          out: {kind: relation, mapping: raw, relation: out, mode: overwrite}
    """)
    shop.put("raw/a.csv", "Oslo\n")
    return shop


class Meddling(Progress):
    def __init__(self, phase, actions):
        self.wanted, self.actions = phase, iter(actions)

    def phase(self, report, name):
        if name == self.wanted:
            next(self.actions, lambda: None)()


@pytest.mark.parametrize("phase", ["stage", "publish"])
def test_an_input_that_changes_during_the_build_starts_it_over(shop, phase):
    def change():
        (shop.data / "raw/a.csv").unlink()
        shop.put("raw/b.csv", "Bern\n")

    shop.build(progress=Meddling(phase, [change]))
    assert shop.stored("out") == [("Bern",)]
    assert shop.build() == {"out": "skipped"}


def test_inputs_that_never_rest_fail_the_build(shop):
    changes = [lambda n=n: shop.put(f"raw/{n}.csv", "Bern\n") for n in range(9)]
    with pytest.raises(FlowAssetsError, match="the inputs kept changing"):
        shop.build(progress=Meddling("publish", changes))
    assert not (shop.data / "out").exists()


def test_of_two_builds_at_once_the_second_waits_and_finds_nothing_to_do(shop):
    with ThreadPoolExecutor() as pool:
        statuses = [build.result()["out"] for build in [pool.submit(shop.build) for _ in range(2)]]
    assert sorted(statuses) == ["built", "skipped"]
    assert shop.stored("out") == [("Oslo",)]


def test_the_retry_of_an_append_adds_nothing(shop):
    shop.edit("overwrite", "append")
    statuses = [shop.build(batch=batch, force=True)["out"] for batch in ("first", "first", "second")]
    assert statuses == ["built", "skipped", "built"]
    assert shop.stored("out") == [("Oslo",), ("Oslo",)]


def test_without_an_atomic_swap_the_result_is_the_same(shop, monkeypatch):
    def unsupported(*_):
        raise OSError("as on NFS")

    shop.put("out/old/theirs.parquet", "stale")
    monkeypatch.setattr("flow_assets.storage.commit_protocols.exchange", unsupported)
    shop.build(take_over=True)
    shop.put("raw/a.csv", "Bern\n")
    shop.build()
    assert shop.stored("out") == [("Bern",)]
    assert [name[:5] for name in sorted(contents(shop.data / "out"))] == ["_SUCC", "_mani", "part-"]


def test_a_build_leaves_a_shared_spark_as_it_was(shop, spark):
    shop.edit(
        "{kind: relation, relation: raw}", "{kind: relation, relation: raw}\n  q: {kind: sql, sql: SELECT * FROM raw}"
    )
    shop.edit("mapping: raw", "mapping: q")
    shop.build()
    assert (spark.conf.get("spark.sql.ansi.enabled"), spark.catalog.listTables(), spark.getTags()) == (
        "true",
        [],
        set(),
    )
