import pytest

from tests.kinds.checks.every_kind import failures


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
def test_names_with_dots_spaces_or_our_own_words_are_checked_like_any_other(shop, file_format):
    shop.define(f"""
        mappings:
          m:
            kind: sql
            sql: SELECT * FROM VALUES (1, 'x', 1, 1), (1, 'x', 2, 2), (2, 'y', 3, 3) t(`a.b`, `c d`, row, failed)
          known: {{kind: sql, sql: "SELECT 1L AS `a.b`"}}
        relations:
          out:
            kind: file
            format: {file_format}
            location: $data/out
            schema:
              fields: [{{name: a.b, type: int, nullable: false}}, {{name: c d}}, {{name: row}}, {{name: failed}}]
              primaryKey: [a.b, row]
            columns:
              - {{name: a.b, checks: [{{kind: foreignKey, mapping: known, severity: warn}}]}}
              - {{name: c d, checks: [{{kind: unique, severity: reject, filter: "`a.b` IN (SELECT * FROM known)"}}]}}
            documentation:
              checks:
                - {{kind: foreignKey, columns: A.B, mapping: known}}
                - {{kind: primaryKey, columns: [A.B, failed]}}
        targets:
          out: {{kind: relation, mapping: m, relation: out}}
    """)
    report = shop.run()["out"]
    assert report.error is None
    assert failures(report) == {"a.b.foreignKey": 1, "c_d.unique": 1, "foreignKey": 1}
    assert shop.stored("out") == [(2, "y", "3", "3")]
