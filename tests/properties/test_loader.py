"""Whatever is done to a valid project, `check` passes it or names a file and a line.

For a longer search, set LOADER_EXAMPLES to the number of examples for each test, and LOADER_SEED to any number.
"""

import os
import re
import socket
import tempfile
from copy import deepcopy
from functools import cache
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from flow_assets.cli.project import all_mistakes
from flow_assets.kinds.registry import known_kinds, open_project
from loader.catalog import Catalog
from loader.errors import FlowAssetsError, distinct
from loader.reading import field_names
from tests.documentation.reference.examples import EXAMPLES
from tests.support import ROOT

set_hypothesis_home_dir(Path(tempfile.gettempdir()) / f"hypothesis-{os.getuid()}")

GIVEN = """
environment: ['basedir=${project.basedir}/data']
connections:
  shop_db: {url: 'jdbc:postgresql://localhost/shop'}
relations:
  people_file:
    kind: file
    location: $basedir/input/people.csv
    schema: {fields: [{name: id, type: int}, {name: city}, {name: age, type: int}]}
mappings:
  people: {kind: relation, relation: people_file}
  cities: {kind: values, columns: {country: string, city: string}, records: [[NO, Oslo], [PE, Lima]]}
"""
HEADER = "name: shop\nmodules: [model]\n"
# What the examples of the kinds leave out.
REUSE = {
    "project.yml": HEADER + "imports: [{project: base, location: base, job: main, arguments: {n: 2}}]",
    "base/project.yml": "name: base\nmodules: all.yml",
    "base/all.yml": "mappings: {one: {kind: sql, sql: SELECT $n}}\njobs: {main: {parameters: {name: n, type: int}}}",
    "assets.yml": """
lenient: false
storage: {s3Access: auto, cacheSize: 1GB, lease: 30s}
history: {runs: log, retention: 30d}
partitions: {day: {first: 2020-01-01, last: 2021-01-01}, month: {every: month, format: '%Y%m', first: '202001'}}
minShare: 50%
sensors: {main: {interval: 1m, retries: 1}}
schedules: {night: {cron: 0 1 * * *, timezone: Europe/Oslo, partition: previous, parameters: {month: '202002'}}}
freshness: {days: {failAfter: 2d, warnAfter: 1d}, weeks: {deadline: '@daily', within: 1h}}
""",
    "model/main.yml": """
environment: ['root=${project.basedir}/data']
config: [spark.sql.shuffle.partitions=2]
profiles: {trial: {environment: root=trial}}
templates:
  daily:
    kind: relation
    parameters: [{name: table}, {name: format, default: parquet}]
    template: {kind: file, format: $format, location: $root/$table, partitions: {name: day, type: date}}
relations:
  days: {kind: template/daily, table: days}
  weeks: {kind: template, relation: days}
  log: {kind: file, format: json, location: $root/log}
mappings:
  week:
    kind: relation
    relation: days
    partitions: {day: {start: '$LocalDate.addDays($day, -7)', end: $day, step: P1D}}
  sums: {kind: sql, sql: 'SELECT #foreach($i in [1..3])sum(c$i)#if($foreach.hasNext),#end#end FROM week'}
targets:
  days: {kind: relation, mapping: base/one, relation: days, partition: {day: $day}}
  weeks: {kind: relation, mapping: sums, relation: {kind: file, location: $root/weeks/$day}}
jobs:
  dated: {parameters: [{name: day, type: date, granularity: P1D}, {name: month, default: '202001'}]}
  main:
    extends: dated
    targets: [days, weeks]
    executions: {phase: build, cycle: always, targets: '.*'}
    metrics: {labels: {a: b}, metrics: {selector: {name: job_runtime}}}
""",
}


def files_of(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix in (".yml", ".avsc", ".py"))
    return {
        str(path.relative_to(folder)): path.read_text()
        for path in paths
        if "data" not in path.relative_to(folder).parts
    }


def around(example):
    """A project, and the file of it that holds the example."""
    name = "model/main.yml" if example.file == "module" else "conf/default-namespace.yml"
    files = {"project.yml": HEADER, "model/given.yml": GIVEN, name: example.text}
    files |= {f"model/more{index}.yml": text for index, text in enumerate(example.more_modules)}
    if example.code:
        files[re.search(r"(\w+\.py):", example.text)[1]] = example.code
    # A definition shows more of its mistakes when something uses it.
    if example.category.endswith("check"):
        files["model/use.yml"] = "targets: {fill: {kind: relation, mapping: people, relation: checked}}\n"
    elif example.category == "relation":
        files["model/use.yml"] = "mappings: {read: {kind: relation, relation: example}}\n"
        files["model/use.yml"] += "targets: {fill: {kind: count, mapping: read}}\n"
    targets = "example" if example.text.startswith("targets:") else "fill" if "model/use.yml" in files else ""
    files["model/job.yml"] = f"jobs: {{main: {{targets: [{targets}], parameters: {{name: p}}}}}}"
    return files, [name]


def whole(files):
    return files, [name for name in files if not name.endswith(".py")]


BASES = {
    "kinds": [around(example) for example in EXAMPLES],
    "reuse": [whole(REUSE)],
    "starter": [whole(files_of(ROOT / "flow_assets/cli/starter") | {"project.yml": "name: s\nmodules: [model, test]"})],
    "weather": [whole(files_of(ROOT / "weather_project"))],
}

ODD = [
    "", " ", "0", "-1", "1.5", "1e999", "nan", "9" * 30, "9" * 400, "²", "true", "null", "é ü", "x" * 300, "a\0b",
    ".", "..", "a/", "a/b/c", ":", "a:b", "a.b.c.d", "*", "[", "(", "{a,", "\\", "`", "'", '"', "%", "%s", "=",
    "a=b", "⟦", "a\nb", "file:", "//[", "s3://", "http://[", "https://localhost:x", "jdbc:", "jdbc:mysql://[:x", "pulsar://",
    "0001-01-01", "9999-12-31", "2020-02-30", "0001-01-01T00:00+01:00", "P0D", "P1M", "P999999999D", "P9999999999D",
    "PT1S", "99999999999d", "* * 31 2 *", "int", "date", "timestamp", "double", "decimal(99,1)", "array<", "binary",
    "SELECT", "SELECT * FROM example", "FROM", "TABLE", "(" * 200, "a b c", "--", "{}", "[]", '{"type": "record"}',
    "example", "people", "main", "people:x", "template", "template/daily", "mock", "project.yml", "model",
    "$", "${", "$p", "$day", "$nope", "$p.x()", "$project", "$job.targets", "#if(", "#if($p)a#end", "#end", "#else",
    "#set($a = )", "#set($a = {[1]: 2})", "#foreach($i in [1..$p])$i#end", "$Integer.parse('x')",
    "$Timestamp.parse('2020-01-01').plusYears(9999)", "$Date.format('2020-01-01', 'qqqqqqq')", "$job.targets[9]",
    "$File.read($project.basedir)", "~",
]  # fmt: skip
SCRAPS = [
    *"\t\n\r :-#$&*!|>'\"%@`[]{},?\\\0\ufeff\u00a0\u2028é", ": ", "- ", "&a ", "*a", "<<: ", "\n---\n", "? ", "!!int ",
    "!%ff ", '"\\ud800"', "${", "#if(", "#end", "$p",
]  # fmt: skip
KINDS = sorted({kind for category in known_kinds().categories() for kind in known_kinds().of(category)})


class Entries(list):
    """A map as [key, value] pairs, so that a key can stand twice."""


class Dumper(yaml.CSafeDumper):
    pass


Dumper.add_representer(Entries, lambda dumper, entries: dumper.represent_mapping("tag:yaml.org,2002:map", entries))


def tree_of(node):
    if isinstance(node, yaml.MappingNode):
        return Entries([key.value, tree_of(value)] for key, value in node.value)
    return list(map(tree_of, node.value)) if isinstance(node, yaml.SequenceNode) else node.value


def slots(holder):
    """Each list or map with each of its positions."""
    for index, item in enumerate(holder):
        yield holder, index
        if isinstance(value := item[1] if isinstance(holder, Entries) else item, list):
            yield from slots(value)


def get(holder, index):
    return holder[index][1] if isinstance(holder, Entries) else holder[index]


def put(holder, index, value):
    holder[index] = [holder[index][0], value] if isinstance(holder, Entries) else value


@cache
def keys_of(kind):
    models = (known_kinds().of(category).get(kind) for category in known_kinds().categories())
    return sorted({"kind", *(key for model in models if model for key in field_names(model))})


def restructured(text, chance):
    root = [tree_of(yaml.compose(text, yaml.CSafeLoader))]
    for _ in range(chance.choice([1, 1, 2, 3])):
        places = list(slots(root))
        (holder, index), other = chance.choice(places[1:] or places), chance.choice(places)
        value, foreign, odd = deepcopy(get(holder, index)), deepcopy(get(*other)), chance.choice(ODD)
        kinded = [(h, get(h, i)) for h, i in places if isinstance(h, Entries) and h[i][0] == "kind"]
        match chance.choice(["delete", "repeat", "swap", "retype", "rename", "kind", *["odd", "add"] * 4]):
            case "delete" if holder is not root:
                del holder[index]
            case "repeat":
                holder.append(deepcopy(holder[index]))
            case "swap":
                put(holder, index, foreign)
                put(*other, value)
            case "retype":
                put(
                    holder,
                    index,
                    chance.choice([None, [], [None], [value], [[value]], Entries(), Entries([["a", value]])]),
                )
            case "rename" if isinstance(holder, Entries):
                holder[index][0] = chance.choice([odd, *(h[i][0] for h, i in [other] if isinstance(h, Entries))])
            case "kind" if kinded:
                chance.choice(kinded)[0].append(["kind", chance.choice(KINDS)])
            case "add" if kinded:
                entries, kind = chance.choice(kinded)
                added = chance.choice(
                    [odd, odd, odd, foreign, Entries([[chance.choice(["id", odd]), chance.choice(ODD)]])]
                )
                entries.append([chance.choice(keys_of(str(kind))), added])
            case _:
                put(holder, index, chance.choice([odd, odd, f"{value}{odd}"]) if isinstance(value, str) else odd)
    return yaml.dump(root[0], Dumper=Dumper, allow_unicode=True).encode()


def retyped(text, chance):
    lines = text.splitlines(keepends=True)
    at, line, other = chance.randrange(len(text)), chance.randrange(len(lines)), chance.randrange(len(lines))
    match chance.choice(["insert", "insert", "erase", "erase", "cut", "indent", "move", "copy", "encode"]):
        case "insert":
            lines = [text[:at], chance.choice(SCRAPS), text[at:]]
        case "erase":
            lines = [text[:at], text[at + chance.choice([1, 1, 2, 20]) :]]
        case "cut":
            lines = [text[:at]]
        case "indent":
            lines[line] = chance.choice(["", " ", "\t", " " * 6]) + lines[line].lstrip(" ")
        case "move":
            lines.insert(other, lines.pop(line))
        case "copy":
            lines.insert(other, lines[line])
        case "encode":
            content = f"{text}# é".encode(
                chance.choice(["utf-16", "utf-16-be", "utf-32", "utf-8-sig", "cp1252"]), "ignore"
            )
            return content[: chance.choice([None, at])]
    return "".join(lines).encode()


@pytest.fixture
def mistakes_in(tmp_path, monkeypatch):
    """What `check` finds in a project of the given files, and then what drawing its assets finds."""

    def no_network(*_, **__):
        raise OSError("this test has no network")

    # A mutation can move a URL to where it would be fetched.
    monkeypatch.setattr(socket, "getaddrinfo", no_network)
    monkeypatch.setattr(socket.socket, "connect", no_network)
    monkeypatch.chdir(tmp_path)

    def mistakes(files):
        with tempfile.TemporaryDirectory(dir=tmp_path) as folder:
            for name, content in files.items():
                (path := Path(folder, name)).parent.mkdir(exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
            monkeypatch.setenv("FLOWMAN_CONF_DIR", f"{folder}/conf")
            errors = []
            try:
                project = open_project(folder, errors=errors)
                if not (errors := all_mistakes(project, errors)):
                    Catalog(project)
            except FlowAssetsError as error:
                errors.append(error)
            for error in (errors := distinct(errors)):
                assert error.location, f"no file and line: {error}"
                assert 1 <= error.location.line <= len(Path(error.location.file).read_bytes().splitlines()) + 1, error
            return list(map(str, errors))

    return mistakes


@pytest.mark.parametrize("base", BASES)
def test_the_projects_are_valid_before_they_are_mutated(mistakes_in, base):
    assert [error for files, _ in BASES[base] for error in mistakes_in(files)] == []


@pytest.mark.parametrize(("base", "examples"), [("kinds", 400), ("reuse", 100), ("starter", 30), ("weather", 8)])
def test_a_mutated_project_loads_or_gives_a_located_error(mistakes_in, base, examples):
    @seed(int(os.environ.get("LOADER_SEED", 0)))
    @settings(
        max_examples=int(os.environ.get("LOADER_EXAMPLES", examples)),
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(mutations(BASES[base]))
    def holds(mutation):
        index, name, content = mutation
        mistakes_in(BASES[base][index][0] | {name: content})

    holds()


@st.composite
def mutations(draw, projects):
    """The index of a project, one of its files, and that file's new bytes."""
    # Hypothesis's own draws favour the first choices, and would leave most kinds and keys alone.
    chance = draw(st.randoms(use_true_random=True))
    files, names = projects[index := chance.randrange(len(projects))]
    name = chance.choice(names)
    mutate = chance.choice([restructured, restructured, restructured, retyped]) if name.endswith(".yml") else retyped
    return index, name, mutate(files[name], chance)
