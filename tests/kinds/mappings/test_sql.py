import pytest

from loader.errors import ProjectError


def test_a_union_of_two_other_mappings(shop):
    shop.define("mappings: {m: {kind: sql, sql: SELECT people.city FROM people UNION SELECT c.city FROM cities c}}")
    assert shop.rows("m") == [("Lima",), ("Oslo",), ("Rome",), (None,)]


def test_a_cte_hides_the_mapping_that_it_reads(shop):
    shop.define("""
        mappings:
          m:
            kind: sql
            sql: |
              WITH people AS (SELECT * FROM people WHERE id > 1), known AS (SELECT city FROM cities)
              SELECT id, 'FROM people' FROM people WHERE city IN (SELECT city FROM known) -- FROM nowhere
    """)
    assert shop.rows("m") == [(2, "FROM people")]


def test_a_file_is_no_template(shop):
    shop.write("query.sql", "SELECT '$data', count(*) FROM nobody;\n")
    shop.define("mappings: {m: {kind: sql, file: '${project.basedir}/query.sql'}}")
    assert shop.rows("m") == [("$data", 0)]


def test_a_table_that_is_no_mapping_gets_a_suggestion(shop):
    shop.define("mappings: {m: {kind: sql, sql: SELECT * FROM peoples}}")
    with pytest.raises(ProjectError, match="Did you mean 'people'"):
        shop.rows("m")


def test_no_view_is_left_behind(shop, spark):
    shop.define("mappings: {m: {kind: sql, sql: SELECT count(*) FROM people}}")
    before = spark.sql("SHOW VIEWS").collect()
    assert shop.rows("m") == [(4,)]
    assert spark.sql("SHOW VIEWS").collect() == before
