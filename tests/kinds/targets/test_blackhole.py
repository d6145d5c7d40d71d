from tests.kinds.targets.people import with_people


def test_computes_every_column_and_keeps_nothing(shop):
    with_people(
        shop,
        """
        mappings:
          broken: {kind: sql, sql: "SELECT id, raise_error('was computed') AS x FROM people"}
        targets:
          all: {kind: blackhole, mapping: people}
          none: {kind: blackhole, mapping: nobody}
          broken: {kind: blackhole, mapping: broken}
        """,
    )
    reports = shop.run()
    assert [report.status for report in reports.values()] == ["built", "built", "failed"]
    assert "was computed" in str(reports["broken"].error)
    assert [path.name for path in shop.data.iterdir()] == ["people.json"]
