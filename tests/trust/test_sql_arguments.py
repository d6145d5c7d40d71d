"""A job's arguments stay text in the project's own SQL."""

import json
import random

import pytest

from flow_assets.core.hook import Event, Hook
from loader.errors import ProjectError
from loader.reading import Reader
from loader.secrets import redact

ODD = [
    "O'Fallon", "x' OR '1'='1", "Osl\\o", "ends\\", "\\'", 'a "b"', "''", "`c`", "-- d\n/* e", "${env:HOME}", "$$ f",
    "100\\% %s :g \\:h ?", "",
]  # fmt: skip


def entity(shop, category, definition, **arguments):
    shop.define(json.dumps({f"{category}s": {"it": definition}}), "it")
    project = shop.load()
    job = project.job("main") if "main" in project.definitions["job"] else None
    return project.scope(job, arguments).entity(category, "it")


def for_spark(shop, template, value):
    return entity(shop, "mapping", {"kind": "sql", "sql": template}, x=value).sql.text


def for_database(shop, scheme, template, value):
    definition = {"kind": "jdbcQuery", "connection": {"url": f"jdbc:{scheme}://localhost/d"}, "sql": template}
    return entity(shop, "relation", definition, x=value).sql


def test_spark_reads_an_argument_as_it_was_given(shop):
    chance = random.Random(1)
    values = ODD + ["".join(chance.choices("'\"\\`${}-/*\n r%_u0", k=6)) for _ in range(30)]
    forms = ["'$x'", '"$x"', "r'$x'", "/* it's */ '$x'", "-- it's\n'$x'"]
    cells = [form.replace("$x", f"$x{index}") for index in range(len(values)) for form in forms]
    shop.define(
        json.dumps(
            {
                "mappings": {
                    "one": {"kind": "sql", "sql": "SELECT 1"},
                    "all": {"kind": "sql", "sql": f"SELECT array({', '.join(cells)}) AS `$x7` FROM one"},
                },
                "relations": {"out": {"kind": "file", "format": "json", "location": "$data/out"}},
                "targets": {"out": {"kind": "relation", "mapping": "all", "relation": "out"}},
                "jobs": {"main": {"parameters": [{"name": f"x{i}"} for i in range(len(values))], "targets": "out"}},
            }
        )
    )
    shop.build(*(f'x{index}="{value}"' for index, value in enumerate(values)))
    (file,) = (shop.data / "out").glob("part*")
    assert json.loads(file.read_text()) == {"`c`": [value for value in values for _ in forms]}


@pytest.mark.parametrize("value", ["12", "-1.5e3", "2024-02-29", "2024-02-29T10:00:00Z", "städte", "db.t_1", 7, True])
def test_a_harmless_argument_is_written_as_it_is(shop, value):
    template = "SELECT $x, '$x', `$x`, t_$x /* $x */ /*+ h($x) */ -- $x"
    assert for_spark(shop, template, value) == template.replace("$x", str(value).replace("True", "true"))


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("1-$x", -5, "1- -5"),
        ("1-$x", "-5", "1- -5"),
        ("t$x", "", "t"),
        ("$Sql.raw($x)", "a = 'b'", "a = 'b'"),
        ("'$job.parameters.x'", "a'", r"'a\''"),
        ("'$x.toUpperCase().trim().substring(1)'", " ba' ", r"'A\''"),
        ("'$String.concat($x, '-', $x)'", "a'", r"'a\'-a\''"),
        ("""#set($y = "c = '" + $x + "' ")$y.trim().toLowerCase()""", "A'", r"c = 'a\''"),
        ("#foreach($y in $x.split(','))'$y' #end", "a',b", r"'a\'' 'b'"),
        ("""'$x.replace("'", "''")'""", "a'b", "'a''b'"),
        ("""'$x.replace(",", "','")'""", "a',b", r"'a\'','b'"),
        ("""$x.replaceAll('([^,]+)', '''$1''')""", "a'", r"'a\''"),
        ("#set($m = {'a b': 'c > 1'})$m.get($x)", "a b", "c > 1"),
        ("'$JSON.path($x, '$.a').b'", '{"a": {"b": "c\'"}}', r"'c\''"),
        ("'$project.basedir.withName($x).filename'", "a'", r"'a\''"),
        ("#if($x == 'a b')1 + 1#end", "a b", "1 + 1"),
        ("/* /* */ it's */ 'a\\'' '$x'", "'", r"/* /* */ it's */ 'a\'' '\''"),
    ],
)
def test_an_argument_is_followed_through_a_template(shop, template, value, expected):
    shop.define("jobs: {main: {parameters: {name: x}}}")
    assert for_spark(shop, template, value) == expected


@pytest.mark.parametrize(
    ("template", "value"),
    [
        *(("a = $x", value) for value in ["1 OR true", "a;b", "'a'", "1--", "f(a)", "a,b", "", "a\n"]),
        ("a = $x.trim()", " "),
        ("$x.split(',')", "a,b"),
        ("a -- $x", "b\nOR true"),
        ("a -- $x\nAND b", "c\\"),
        ("a /* $x */", "*/ OR true /*"),
        ("a /* $x/ */", "*"),
        ("a /*$x*/", "+ h"),
        ("/*+ h($x) */", "1) */"),
        ("`$x`", "${env:HOME}"),
        ("'\\\\$x'", "' OR true"),
    ],
)
def test_an_argument_that_would_become_code_is_refused(shop, template, value):
    with pytest.raises(ProjectError, match=r"(?s)it.yml:1: mapping 'it'.*argument 'x'.*\$Sql.raw\(\$x\)"):
        for_spark(shop, template, value)


def test_what_the_project_wrote_is_sql_outside_quotes(shop):
    shop.environment["given"] = "b = 'c'"
    shop.define("""jobs: {main: {parameters: {name: x, default: "a = 'b'"}}}""")
    assert for_spark(shop, "$x AND $given AND '$x'", "a = 'b'") == r"a = 'b' AND b = 'c' AND 'a = \'b\''"


def test_an_argument_is_followed_through_variables_templates_and_imports(shop):
    shop.write("project.yml", "name: shop\nmodules: model\nimports: {project: lib, location: lib, arguments: {p: $c}}")
    shop.write("lib/project.yml", "name: lib\nmodules: main.yml")
    shop.write("lib/main.yml", "mappings: {m: {kind: sql, sql: $p}}\njobs: {main: {parameters: {name: p}}}")
    shop.define("""
        environment: [y=$x, c=a = '$y']
        templates:
          t: {kind: mapping, parameters: {name: p, default: $c}, template: {kind: sql, sql: $p}}
        mappings:
          variable: {kind: sql, sql: $c}
          given: {kind: template/t, p: "a = '$x'"}
          default: {kind: template/t}
          open: {kind: sql, sql: $p}
          copy: {kind: template, mapping: open, environment: p=$c}
          foreign: {kind: template, mapping: lib/m, environment: p=$c}
          unit: {kind: unit, environment: p=$c, mappings: {main: {kind: sql, sql: $p}}}
    """)
    scope = shop.load().scope(None, {"x": "O'F"})
    found = [scope.entity("mapping", name) for name in ("variable", "given", "default", "lib/m")]
    found += [scope.entity("mapping", name).copied for name in ("copy", "foreign")]
    found.append(scope.entity("mapping", "unit").members["main"].get())
    assert [mapping.sql.text for mapping in found] == [r"a = 'O\'F'"] * 7


def test_every_field_that_holds_sql_escapes_for_its_own_dialect(shop):
    shop.define("""
        environment: [q=SELECT '$x']
        connections: {db: {url: "jdbc:postgresql://localhost/d", properties: {sessionInitStatement: $q}}}
        relations:
          query: {kind: jdbcQuery, connection: db, sql: $q, watermark: $q, properties: {ApplicationName: $x}}
          view: {kind: jdbcView, connection: db, view: v, sql: $q}
          table: {kind: jdbcTable, connection: db, table: t, sql: $q, checks: {kind: sql, query: $q}}
          generic: {kind: generic, format: jdbc, options: {url: "jdbc:postgresql://localhost/d", query: $q}}
          hive: {kind: hiveView, view: v, sql: $q}
        targets:
          command: {kind: jdbcCommand, connection: db, build: {sql: $q, condition: $q}}
    """)
    scope = shop.load().scope(None, {"x": "a'\\"})
    query, view, table, generic, hive = (
        scope.entity("relation", name) for name in ("query", "view", "table", "generic", "hive")
    )
    command, first = scope.entity("target", "command").build_, query.server.setting("sessionInitStatement")
    texts = [query.sql, query.watermark, view.sql, *table.sql, generic.options["query"], first]
    assert {*texts, *command.sql, command.condition} == {r"SELECT 'a''\'"}
    assert {hive.sql, table.checks[0].query.text} == {r"SELECT 'a\'\\'"}
    assert query.properties == {"ApplicationName": "a'\\"}


@pytest.mark.parametrize(
    ("scheme", "template", "value", "expected"),
    [
        ("mysql", "'$x' \"$x\" `$x`", "'\"`\\", "'''\"`\\\\' \"'\"\"`\\\\\" `'\"``\\`"),
        ("mysql", "# it's\n$x", "a b", None),
        ("mysql", "/*! $x */", "a b", None),
        ("postgresql", "'\\' E'$x' \"$x\"", "'\"\\", "'\\' E'''\"\\\\' \"'\"\"\\\""),
        ("postgresql", r"\$t$ $x \$t$", "it's $$5", "$t$ it's $$5 $t$"),
        ("postgresql", r"\$t$ $x \$t$", "$t$", None),
        ("postgresql", "DO $$ BEGIN f('$x'); END $$", "it's", "DO $$ BEGIN f('it''s'); END $$"),
        ("postgresql", "DO $$ BEGIN f('$x'); END $$", "$$", None),
        ("postgresql", "DO $$ BEGIN f($x); END $$", "a b", None),
        ("sqlserver", "[$x] N'$x'", "]'", "[]]'] N']'''"),
        ("oracle", "q'[it's $x]' '$x'", "a'", "q'[it's a']' 'a'''"),
        ("oracle", "q'[$x]'", "]'", None),
        ("other", "'$x'", "a'", "'a'''"),
        ("other", "'$x'", "a\\", None),
    ],
)
def test_each_database_has_its_own_quotes(shop, scheme, template, value, expected):
    if expected:
        assert for_database(shop, scheme, template, value) == expected
    else:
        with pytest.raises(ProjectError, match="argument 'x'"):
            for_database(shop, scheme, template, value)


def test_spark_without_escapes_is_given_none(shop):
    shop.config["spark.sql.parser.escapedStringLiterals"] = "true"
    assert for_spark(shop, "'$x'", r"\d") == r"'\d'"
    for value in ("a'", "a\\"):
        with pytest.raises(ProjectError, match="cannot be written inside a string"):
            for_spark(shop, "'$x'", value)


def test_a_secret_is_masked_when_escaped_or_refused(shop):
    text = entity(shop, "mapping", {"kind": "sql", "sql": "'$password'"}, password="it's hidden").sql.text
    assert redact(text) == "'***'"
    with pytest.raises(ProjectError, match=r"the value '\*\*\*'"):
        entity(shop, "mapping", {"kind": "sql", "sql": "$password"}, password="a b")


def test_a_database_reads_an_argument_as_it_was_given(shop, database):
    select = " UNION ALL ".join(f"SELECT {index} AS id, '$x{index}' AS v" for index in range(len(ODD)))
    parameters = [{"name": f"x{index}", "default": value} for index, value in enumerate(ODD)]
    database.run("CREATE TABLE t (id int, v text)")
    shop.define(f"""
        environment: ["rows={select}"]
        relations:
          query: {{kind: jdbcQuery, connection: db, sql: $rows}}
          view: {{kind: jdbcView, connection: db, view: v, sql: $rows}}
          copy: {{kind: file, format: parquet, location: $data/copy}}
        targets:
          copy: {{kind: relation, mapping: {{kind: relation, relation: query}}, relation: copy}}
          view: {{kind: relation, relation: view}}
          command: {{kind: jdbcCommand, connection: db, create: {{sql: INSERT INTO t $rows}}}}
        jobs:
          main:
            parameters: {json.dumps(parameters).replace("$", "#[[$]]#")}
            targets: [view, command, copy]
            hooks: {{kind: jdbc, connection: db, jobStart: INSERT INTO t $rows}}
    """)
    shop.build(empty := f"x{ODD.index('')}=", phase="create")
    shop.build(empty, only=["copy"])
    job = (project := shop.load()).job("main")
    hook = Reader(project.kinds, project.scope(job, job.expand([empty])[0])).model(Hook, job.hooks[0])
    hook.notify(Event({"category": "job"}), None)
    expected = list(enumerate(ODD))
    assert sorted(database.run("SELECT * FROM t")) == sorted(expected * 2)
    assert sorted(database.run("SELECT * FROM v")) == expected
    assert shop.stored("copy") == expected
