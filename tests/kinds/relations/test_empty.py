import pytest

EMPTY = """
    relations:
      void:
        kind: empty
        schema: {fields: [{name: id, type: int, nullable: false}], primaryKey: id}
        partitions: [{name: year, type: int}]
    mappings:
      m: {kind: values, columns: {id: string}, records: RECORDS}
    targets:
      out: {kind: relation, mapping: m, relation: void, partition: {year: 2020}}
"""


@pytest.mark.parametrize(("records", "count"), [("[1, 2]", 2), ("[]", 0)])
def test_written_rows_are_counted_and_dropped(shop, records, count):
    shop.define(EMPTY.replace("RECORDS", records))
    report = shop.run()["out"]
    assert (report.error, report.status, report.rows) == (None, "built", count)
    assert shop.stored("void") == []
    for phase in ("create", "verify", "truncate", "destroy"):
        assert all(status.is_good for status in shop.build(phase=phase).values())


@pytest.mark.parametrize(("records", "check"), [("[1, 1]", "primary_key"), ("[1, x]", "lossless")])
def test_written_rows_are_verified(shop, records, check):
    shop.define(EMPTY.replace("RECORDS", records))
    report = shop.run()["out"]
    assert report.error
    assert check in [finding.name for finding in report.findings if finding.blocks]
