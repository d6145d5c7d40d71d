import pytest

from flow_assets.kinds.mappings.select import SelectMapping
from loader.errors import FlowAssetsError, Location
from loader.models import Origin
from loader.references import Ref


@pytest.mark.parametrize(
    ("hint", "operator"),
    [("cache: MEMORY_ONLY_SER", "InMemoryRelation"), ("broadcast: true", "broadcast"), ("checkpoint: true", "RDD")],
)
def test_a_hint_changes_the_plan_and_no_row(shop, capsys, hint, operator):
    shop.define(f"""
        mappings:
          known: {{kind: filter, input: cities, condition: city IS NOT NULL, {hint}}}
          m: {{kind: sql, sql: "SELECT id, country FROM people JOIN known USING (city)"}}
    """)
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        origin = Origin(Location("test", 1), None, project.scope(None, {}))
        frame, known = (execution.frame(Ref("mapping", name, origin)) for name in ("m", "known"))
        frame.explain(extended=True)
        assert sorted(map(tuple, frame.collect())) == [(1, "NO"), (2, "NO")]
    assert operator in capsys.readouterr().out
    assert not known.storageLevel.useMemory


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("{kind: select, input: people, columns: {a: agee}}", "`agee`"),
        ("{kind: filter, input: people, condition: id >>> }", "PARSE_SYNTAX_ERROR"),
        ("{kind: sql, sql: SELECT nope(id) FROM people}", "`nope`"),
        ("{kind: join, inputs: [people, cities], columns: id}", "`id`"),
    ],
)
def test_a_spark_error_names_the_mapping_at_fault_without_a_trace(shop, definition, words):
    shop.define(f"mappings:\n  m: {{kind: sql, sql: SELECT * FROM broken}}\n  broken: {definition}\n")
    with pytest.raises(FlowAssetsError) as caught:
        shop.rows("m")
    text = str(caught.value)
    assert "main.yml:3: mapping 'broken': " in text
    assert words in text
    assert "\n" not in text
    assert "org.apache" not in text


@pytest.mark.parametrize("hint", ["cache: NONE", "cache: DISK_ONLY", "checkpoint: true", "broadcast: true"])
def test_a_mapping_that_is_used_many_times_is_planned_once(shop, monkeypatch, hint):
    planned, transform = [], SelectMapping.transform
    monkeypatch.setattr(SelectMapping, "transform", lambda self, run: planned.append(self.name) or transform(self, run))
    shop.define(f"""
        mappings:
          ids: {{kind: select, input: people, columns: {{id: id}}, {hint}}}
          with_itself: {{kind: join, inputs: [ids, ids], columns: id}}
          next: {{kind: sql, sql: SELECT a.id AS low FROM ids a JOIN ids b ON b.id = a.id + 1}}
          m:
            kind: join
            inputs: [with_itself, next]
            condition: with_itself.id = next.low + 1
            filter: low IN (SELECT id FROM ids)
    """)
    assert shop.rows("m") == [(2, 1), (3, 2), (4, 3)]
    assert planned == ["ids"]
