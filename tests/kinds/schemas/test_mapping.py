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


def test_what_was_declared_travels_with_unchanged_values(shop):
    shop.define("""
        relations:
          source:
            kind: file
            location: $data/absent
            schema:
              fields:
                - {name: id, type: int, nullable: false, description: The key}
                - {name: code, type: char(2), description: ISO}
                - {name: home, type: {kind: struct, fields: [{name: zip, type: varchar(5), description: Postal}]}}
        mappings:
          raw: {kind: relation, relation: source}
          known:
            kind: sql
            sql: SELECT *, upper(code) AS big, code AS wide, named_struct('n', id) AS box FROM raw WHERE id > 0
            documentation: {columns: [{name: id, description: Known}, {name: box, columns: {name: n, description: In}}]}
          copied: {kind: extend, input: known, columns: {again: code}}
          typed: {kind: cast, input: copied, columns: {wide: varchar(9)}}
          m:
            kind: project
            input: typed
            columns:
              [id, again, home.zip, box.n, big, wide, {column: big, name: cut, type: char(1), description: First}]
            documentation: {columns: [{name: BIG, description: Loud}]}
          both: {kind: sql, sql: SELECT code FROM raw UNION ALL SELECT 'longer'}
          like_m: {kind: empty, schema: {kind: mapping, mapping: m}}
          like_both: {kind: empty, schema: {kind: mapping, mapping: both}}
    """)
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        m, both = (project.scope().entity("mapping", f"like_{n}").schema_.columns(execution) for n in ("m", "both"))
    assert [(c.name, str(c.type), c.nullable, c.description) for c in m] == [
        ("id", "int", False, "Known"),
        ("again", "char(2)", True, "ISO"),
        ("zip", "varchar(5)", True, "Postal"),
        ("n", "int", False, "In"),
        ("big", "string", True, "Loud"),
        ("wide", "varchar(9)", True, "ISO"),
        ("cut", "char(1)", True, "First"),
    ]
    assert [str(column.type) for column in both] == ["string"]
