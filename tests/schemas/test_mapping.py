def test_the_columns_are_the_mappings_even_when_its_source_files_are_gone(shop):
    source = shop.put("in/a.csv", "1,Oslo\n2,\n")
    shop.define("""
        relations:
          source: {kind: file, location: $data/in, schema: {fields: [{name: id, type: int}, {name: city}]}}
          out: {kind: file, location: $data/out, schema: {kind: mapping, mapping: m}}
        mappings:
          raw: {kind: relation, relation: source}
          m: {kind: sql, sql: "SELECT id / 2 AS half, city FROM raw", cache: MEMORY_ONLY}
          back: {kind: relation, relation: out}
        targets:
          out: {kind: relation, mapping: m, relation: out}
    """)
    report = shop.run()["out"]
    assert {f.name: f.passed for f in report.findings} == {"schema": True, "not_null": True, "lossless": True}
    source.unlink()
    source.parent.rmdir()
    assert shop.table("back") == ([("half", "double"), ("city", "string")], [(0.5, "Oslo"), (1.0, None)])
