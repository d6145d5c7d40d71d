"""Writers do not erase each other."""

import pytest

from flow_assets.cli.project import all_mistakes
from loader.errors import ProjectError

YEARS = ("year:start=2020", "year:end=2023")
PARTS = """
connections:
  db: {url: "jdbc:postgresql://127.0.0.1:1/none"}
relations:
  years: {kind: file, format: json, location: $data/years, partitions: {name: year, type: int}}
  lands: {kind: file, format: json, location: $data/lands, partitions: {name: land}}
  flat: {kind: file, format: json, location: $data/flat, schema: {fields: {name: year, type: int}}}
  table: {kind: jdbcTable, connection: db, table: t, partitions: {name: year, type: int}}
mappings:
  fixed: {kind: sql, sql: SELECT 1 AS year}
  year: {kind: sql, sql: SELECT $year AS year}
  more: {kind: union, inputs: [year, {kind: previous, relation: flat}]}
"""


def define(shop, *targets, jobs=None):
    """Each target is `relation mapping [keys]`. They are named a, b."""
    shop.define(PARTS, "parts")
    words = {name: [*text.split(" ", 2), ""] for name, text in zip("ab", targets, strict=False)}
    lines = [f"  {name}: {{kind: relation, relation: {w[0]}, mapping: {w[1]}, {w[2]}}}" for name, w in words.items()]
    main = f"{{main: {{parameters: {{name: year, type: int, default: 2020}}, targets: [{', '.join(words)}]}}}}"
    shop.define("\n".join(["targets:", *lines, f"jobs: {jobs or main}"]))


def mistakes(shop):
    return [str(error) for error in all_mistakes(shop.load(), [])]


@pytest.mark.parametrize(
    "targets",
    [
        ("years fixed", "years fixed"),
        ("table fixed", "table fixed"),
        ("flat fixed", "flat fixed mode: overwrite_dynamic"),
        ("flat fixed mode: append", "flat fixed"),
        ("years fixed", "years fixed partition: {year: 5}"),
        ("years fixed partition: {year: $year}", "years fixed partition: {year: $year}"),
        ("years year",),
        ("table year",),
    ],
)
def test_check_and_build_refuse(shop, targets):
    define(shop, *targets)
    [mistake] = mistakes(shop)
    assert all(word in mistake for word in ("erases", "'partition'", "overwrite_dynamic"))
    with pytest.raises(ProjectError, match="erases"):
        shop.build(only=["a"])
    assert list(shop.data.iterdir()) == []


@pytest.mark.parametrize(
    "targets",
    [
        ("flat year",),
        ("lands year",),
        ("years fixed partition: {year: 2022}", "years fixed partition: {year: $year}"),
    ],
)
def test_what_only_a_range_erases_is_refused_before_its_first_run(shop, targets):
    define(shop, *targets)
    assert (mistakes(shop), bool(shop.plan())) == ([], True)
    with pytest.raises(ProjectError, match="erases"):
        shop.build(*YEARS)
    assert list(shop.data.iterdir()) == []


@pytest.mark.parametrize(
    "targets",
    [
        ("flat fixed", "flat year mode: append"),
        ("years fixed",),
        ("flat more",),
        ("years year mode: overwrite_dynamic", "years fixed mode: overwrite_dynamic"),
        ("years fixed partition: {year: 1}", "years year partition: {year: $year}"),
    ],
)
def test_stays_legal(shop, targets):
    define(shop, *targets)
    assert (mistakes(shop), bool(shop.plan(*YEARS))) == ([], True)


def test_jobs_may_be_alternatives(shop):
    shop.environment["year"] = "1"
    define(shop, "flat fixed", "flat fixed", jobs="{main: {targets: a}, other: {targets: b}}")
    assert (mistakes(shop), list(shop.plan())) == ([], ["a"])


def test_two_copies_cannot_share_a_file_but_can_share_a_folder(shop):
    copy = "{kind: copyFile, source: $data/%s, target: $data/out}"
    shop.define(f"targets: {{a: {copy % 'a'}, b: {copy % 'b'}}}\njobs: {{main: {{targets: [a, b]}}}}")
    assert "erases what target 'a' writes" in mistakes(shop)[0]
    (shop.data / "out").mkdir()
    assert mistakes(shop) == []
