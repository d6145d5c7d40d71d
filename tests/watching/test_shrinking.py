"""An automatic run keeps a share of each partition's rows."""

import pytest

from flow_assets.common.errors import BuildError
from tests.support import contents

PROJECT = """
    relations:
      raw: {kind: file, location: $data/raw.csv, schema: {fields: [{name: city}, {name: region}]}}
      out: {kind: file, format: parquet, location: $data/out, partitions: PARTITIONS}
    mappings:
      raw: {kind: relation, relation: raw}
    targets:
      out: {kind: relation, mapping: raw, relation: out, mode: MODE}
"""


def rows(shop, east, west):
    shop.put("raw.csv", "Oslo,east\n" * east + "Bern,west\n" * west)


@pytest.mark.parametrize(
    ("partitions", "mode", "refused", "message", "allowed"),
    [
        ("[]", "overwrite", (3, 0), "out would shrink from 8 rows to 3", (4, 0)),
        ("{name: region}", "overwrite", (9, 0), "out/region=west would shrink from 4 rows to 0", (2, 2)),
        ("{name: region}", "overwrite_dynamic", (1, 9), "out/region=east would shrink from 4 rows to 1", (2, 0)),
    ],
)
def test_less_than_the_share_is_not_published(shop, partitions, mode, refused, message, allowed):
    shop.define(PROJECT.replace("PARTITIONS", partitions).replace("MODE", mode))
    rows(shop, 4, 4)
    shop.build(min_share=0.5)
    before = contents(shop.data / "out")
    rows(shop, *refused)
    with pytest.raises(BuildError, match=f"(?s){message}, .* keep 50% .*build it by hand"):
        shop.build(min_share=0.5)
    assert contents(shop.data / "out") == before
    rows(shop, *allowed)
    assert shop.build(min_share=0.5) == {"out": "built"}


def test_another_tools_rows_are_protected_too(shop):
    shop.define(PROJECT.replace("PARTITIONS", "[]").replace("MODE", "overwrite").replace("parquet", "csv"))
    shop.put("out/theirs.csv", "Oslo,east\n" * 3)
    rows(shop, 1, 0)
    with pytest.raises(BuildError, match="from 3 rows to 1"):
        shop.build(min_share=0.5, take_over=True)


def test_a_small_append_is_no_shrinking(shop):
    shop.define(PROJECT.replace("PARTITIONS", "[]").replace("MODE", "append"))
    for count in (9, 1):
        rows(shop, count, 0)
        assert shop.build(min_share=0.5) == {"out": "built"}
