import pytest

from flow_assets.testing.runner import Runner

MODEL = """
relations:
  people:
    kind: file
    location: $data/people
    schema: {fields: [{name: id, type: int}, {name: age, type: int}]}
  adults:
    kind: file
    format: parquet
    location: $data/adults
    partitions: [{name: year, type: int}]
mappings:
  people: {kind: relation, relation: people}
  adults: {kind: filter, input: people, condition: age >= 18}
  stored: {kind: relation, relation: adults}
targets:
  adults: {kind: relation, mapping: adults, relation: adults, partition: {year: $year}}
jobs:
  main: {parameters: [{name: year, type: int, default: 2020}], targets: adults}
"""


@pytest.fixture
def run_tests(shop):
    """Defines tests beside a small project, and gives their results by name."""

    def run(yaml, workers=1, **options):
        shop.define(yaml, "tests")
        project = shop.load()
        runner = Runner(shop.runtime(project), **options)
        return {result.name: result for result in runner.run_all(list(project.definitions["test"]), workers)}

    shop.define(MODEL)
    shop.put("people/a.csv", "1,34\n2,17\n")
    return run
