import json
from datetime import UTC, datetime

import dagster as dg
import pytest

from flow_assets import load_definitions
from loader.catalog import Catalog
from loader.errors import ProjectError

YEAR = {"name": "year", "type": "int"}
DAY = {"name": "day", "type": "date"}
HOUR = {"name": "hour", "type": "timestamp", "granularity": "PT1H"}
REGION, SHELF = {"name": "region"}, {"name": "shelf", "type": "int"}


class Plant:
    """Targets that each write a relation of their own name, partitioned by job parameters."""

    def __init__(self, shop):
        self.shop, self.parameters = shop, {}
        raw = {"kind": "file", "location": "$data/raw", "description": "From outside"}
        self.module = {"relations": {"raw": raw}, "mappings": {}, "targets": {}}

    def target(self, name, *by, reads="raw", partitions=None, location=None):
        self.parameters |= {parameter["name"]: parameter for parameter in by}
        location = location or f"$data/out{len(self.module['targets'])}"
        self.module["relations"][name] = {"kind": "file", "location": location, "partitions": by}
        self.module["mappings"][name] = {"kind": "relation", "relation": reads, "partitions": partitions}
        partition = {parameter["name"]: f"${parameter['name']}" for parameter in by}
        self.module["targets"][name] = {"kind": "relation", "mapping": name, "relation": name, "partition": partition}

    def load(self, jobs=None):
        main = {"targets": list(self.module["targets"]), "parameters": list(self.parameters.values())}
        self.shop.define(json.dumps(self.module | {"jobs": jobs or {"main": main}}))
        self.defs = load_definitions(self.shop.folder, environment=self.shop.environment)
        dg.Definitions.validate_loadable(self.defs)
        self.graph = self.defs.resolve_asset_graph()
        return self

    def node(self, name):
        return self.graph.get(dg.AssetKey(["shop", name]))

    def parents(self):
        return {node.key.path[1]: sorted(key.path[1] for key in node.parent_keys) for node in self.graph.asset_nodes}

    def jobs(self):
        jobs = [self.defs.resolve_job_def(job.name) for job in self.defs.jobs]
        return {job.name: sorted(key.path[1] for key in job.asset_layer.executable_asset_keys) for job in jobs}

    def partitions_read(self, name, key, upstream):
        ours, theirs = self.node(name), self.node(upstream)
        mapping = self.graph.get_partition_mapping(ours.key, theirs.key)
        subset = ours.partitions_def.subset_with_partition_keys([key])
        found = mapping.get_upstream_mapped_partitions_result_for_partitions(
            subset, ours.partitions_def, theirs.partitions_def
        )
        return sorted(found.partitions_subset.get_partition_keys())


@pytest.fixture
def plant(shop):
    return Plant(shop)


def test_targets_are_assets_and_unwritten_relations_are_external(plant):
    plant.target("b", reads="a")
    plant.target("a")
    plant.target("in_no_job", reads="b")
    plant.load({"main": {"targets": ["b", "a"]}})
    assert plant.parents() == {"raw": [], "a": ["raw"], "b": ["a"], "in_no_job": ["b"]}
    assert plant.jobs() == {"shop_main": ["a", "b"]}
    assert (plant.node("raw").is_external, plant.node("raw").description) == (True, "From outside")


def test_only_a_job_that_sends_a_target_elsewhere_gives_it_a_suffix(plant):
    plant.target("a", location="$data/$stage/a")
    plant.target("b", reads="a", location="$data/$stage/b")
    jobs = {"trial": "stage=test", "main": "stage=live", "again": "stage=live"}
    plant.load({name: {"targets": ["a", "b"], "environment": entry} for name, entry in jobs.items()})
    assert plant.jobs() == {"shop_main": ["a", "b"], "shop_again": ["a", "b"], "shop_trial": ["a__trial", "b__trial"]}
    assert plant.parents()["b__trial"] == ["a__trial"]


def test_an_integer_year_runs_from_1901_to_the_current_year(plant):
    plant.target("a", YEAR)
    keys = plant.load().node("a").partitions_def.get_partition_keys()
    assert keys == [str(year) for year in range(1901, datetime.now(UTC).year + 1)]


def test_only_parameters_that_reach_the_output_partition_a_target(plant):
    plant.module["environment"] = ["folder=$data/a/$year"]
    plant.target("a", location="$folder")
    plant.target("b", reads="a")
    plant.parameters = {"year": YEAR, "region": REGION}
    plant.load()
    assert isinstance(plant.node("a").partitions_def, dg.TimeWindowPartitionsDefinition)
    assert plant.node("b").partitions_def is None


@pytest.mark.parametrize(
    ("by", "words", "kind", "key"),
    [
        ([DAY], "day=2024-02-29", "TimeWindow", "2024-02-29"),
        ([DAY | {"granularity": "P7D"}], "day=2024-01-10", "TimeWindow", "2024-01-04"),
        ([HOUR], "hour=2025-03-01T05:30", "TimeWindow", "2025-03-01T05:00"),
        ([HOUR | {"granularity": "PT6H"}], "hour=2025-03-01T07:30", "TimeWindow", "2025-03-01T06:00"),
        ([HOUR | {"granularity": None}], "hour=2025-03-01T07:30", "Dynamic", "2025-03-01 07:30:00"),
        ([YEAR | {"granularity": 10}], "year=2013", "Dynamic", "2010"),
        ([REGION], "region=a|b/100%", "Dynamic", "a%7Cb%2F100%25"),
        ([YEAR, REGION], "year=2014 region=east", "Multi", "east|2014"),
        ([YEAR, DAY], "year=2014 day=2014-01-01", "Multi", "2014-01-01|2014"),
        ([YEAR, REGION, SHELF], "year=2014 region=a/b=c shelf=1", "Dynamic", "region=a%2Fb%3Dc/shelf=1/year=2014"),
    ],
)
def test_arguments_become_a_partition_key_and_back(plant, shop, by, words, kind, key):
    plant.target("a", *by)
    partitions = plant.load().node("a").partitions_def
    catalog = Catalog(shop.load())
    job, partitioning = catalog.jobs["main"], catalog.assets["a"].partitioning
    [arguments] = job.expand(words.split())
    assert (type(partitions).__name__, partitioning.key(arguments)) == (f"{kind}PartitionsDefinition", key)
    assert partitioning.arguments(key, job.parameters) == arguments
    assert kind != "TimeWindow" or partitions.has_partition_key(key)


@pytest.mark.parametrize(
    ("by", "calendar", "keys"),
    [
        (YEAR, "first: 2013, last: 2014", "2013 2014"),
        (DAY, "every: month, first: 2023-12-15, last: 2024-01-01", "2023-12 2024-01"),
        (REGION, "every: month, format: '%Y_%m', first: 2023_12, last: 2024_01", "2023_12 2024_01"),
        (SHELF, "every: day, format: '%Y%m%d', first: 20240229, last: 20240301", "20240229 20240301"),
    ],
)
def test_assets_yml_sets_the_calendar(plant, shop, by, calendar, keys):
    shop.write("assets.yml", f"partitions: {{{by['name']}: {{{calendar}}}}}")
    plant.target("a", by)
    assert plant.load().node("a").partitions_def.get_partition_keys() == keys.split()


@pytest.mark.parametrize(
    ("by", "calendar", "message"),
    [
        (YEAR, "first: 2014, last: 2013", "lies before the first"),
        (REGION, "first: a", "has no calendar"),
        (REGION, "every: month, first: May", "Write it like 2000-01"),
        (REGION, "every: day, format: '%Y-%m'", "does not tell one day from another"),
        (DAY, "every: hour", "has no hours"),
    ],
)
def test_a_bad_calendar_is_refused(plant, shop, by, calendar, message):
    shop.write("assets.yml", f"partitions:\n  {by['name']}: {{{calendar}}}")
    plant.target("a", by)
    with pytest.raises(ProjectError, match=f"(?s)assets.yml:2: .*{message}"):
        plant.load()


@pytest.mark.parametrize(
    ("theirs", "ours", "wanted", "key", "read"),
    [
        (YEAR, YEAR, "$year", "2014", "2014"),
        (YEAR, YEAR, "#set($y = $year - 1)$y", "2014", "2013"),
        (YEAR, YEAR, ["2012", "2013"], "2015", "2012 2013"),
        (YEAR, YEAR, None, "2013", "2012 2013 2014 2015"),
        (DAY, DAY, {"start": "$day.minusDays(2)", "end": "$day"}, "2024-03-01", "2024-02-28 2024-02-29"),
        (YEAR, DAY, "$day.year", "2014-05-01", "2014"),
        (YEAR, HOUR, "$hour.year", "2014-05-01T01:00", "2014"),
    ],
)
def test_a_partition_depends_on_the_partitions_that_it_reads(plant, shop, theirs, ours, wanted, key, read):
    shop.write("assets.yml", "partitions: {year: {first: 2012, last: 2015}, hour: {first: 2013-01-01T00:00}}")
    plant.target("a", theirs)
    plant.target("b", ours, reads="a", partitions=wanted and {theirs["name"]: wanted})
    assert plant.load().partitions_read("b", key, "a") == read.split()


def test_a_target_may_read_its_own_previous_partition(plant):
    plant.target("a", DAY, reads="a", partitions={"day": "$day.minusDays(1)"})
    assert plant.load().partitions_read("a", "2024-03-01", "a") == ["2024-02-29"]


def test_a_job_becomes_one_dagster_job_per_partitioning(plant):
    plant.target("plain")
    plant.target("yearly", YEAR, reads="plain")
    plant.target("both", YEAR, REGION, reads="yearly", partitions={"year": "$year"})
    plant.target("shelved", YEAR, SHELF, reads="both", partitions={"year": "$year"})
    plant.target("summed", YEAR, reads="shelved", partitions={"year": "$year"})
    assert plant.load().jobs() == {
        "shop_main_by_year": ["plain", "summed", "yearly"],
        "shop_main_by_region_year": ["both", "plain"],
        "shop_main_by_shelf_year": ["plain", "shelved"],
    }


def test_odd_names_stay_distinct(plant):
    names = ["a-b", "a_b", "a b", "a.b", "größe", "grüße", "2024", "class", "context", "input"]
    for name in names:
        plant.target(name)
    jobs = [*names, "_a_b", "shop__a_b", "__ASSET_JOB"]
    plant.load({job: {"targets": names} for job in jobs})
    assert [len(assets) for assets in plant.jobs().values()] == [len(names)] * len(jobs)


@pytest.mark.parametrize(
    ("query", "parents"),
    [
        ("SELECT * FROM $region", ["a"]),
        ("SELECT * FROM from_$region", ["a"]),
        ("SELECT * FROM a #if($region == 'all') UNION SELECT * FROM from_a #end", ["a", "raw"]),
    ],
)
def test_a_parameter_may_decide_which_mappings_a_query_reads(plant, query, parents):
    plant.target("a")
    plant.target("b")
    plant.module["mappings"] |= {"from_a": {"kind": "relation", "relation": "a"}, "b": {"kind": "sql", "sql": query}}
    plant.parameters = {"region": REGION | {"default": "from_a" if "FROM $" in query else "a"}}
    assert plant.load().parents()["b"] == parents


def test_a_parameter_that_picks_a_mapping_needs_a_default(plant):
    plant.target("a", REGION, reads="raw_$region")
    with pytest.raises(ProjectError, match=r"(?s)'raw_\{region\}'.*default"):
        plant.load()


def test_a_broken_side_job_is_left_out_but_a_broken_main_job_is_an_error(plant, caplog):
    plant.target("a")
    assert plant.load({"main": {"targets": "a"}, "side": {"targets": "nope"}}).jobs() == {"shop_main": ["a"]}
    assert "job 'side' is left out" in caplog.text
    with pytest.raises(ProjectError, match="there is no target 'nope'"):
        plant.load({"main": {"targets": "nope"}, "side": {"targets": "a"}})
