"""Mappings with every column of their output, in order, and the columns that each comes from."""

import json

_PLACE = {"kind": "struct", "fields": [{"name": "lat", "type": "int"}, {"name": "lon", "type": "int"}]}
_SCHEMAS = {
    "a": {"id": "int", "x": "int", "y": "int"},
    "b": {"id": "int", "z": "int"},
    "nested": {"place": _PLACE, "list": {"kind": "array", "elementType": "int"}, "n": "int"},
    "loose": None,
    "vague": None,
}


def define(shop, mappings, sink=None, partition=None, **more):
    """The target `out` writes the mapping `out`. Each source relation has a mapping of its name."""
    relations = {"out": {"kind": "file", "location": "$data/out", "format": "parquet"} | (sink or {})}
    for name, fields in _SCHEMAS.items():
        schema = fields and {"fields": [{"name": key, "type": value} for key, value in fields.items()]}
        relations[name] = {"kind": "file", "location": f"$data/{name}", "format": "json", "schema": schema}
    readers = {name: {"kind": "relation", "relation": name} for name in _SCHEMAS}
    targets = {"out": {"kind": "relation", "mapping": "out", "relation": "out", "partition": partition}}
    shop.define(json.dumps({"relations": relations, "mappings": readers | mappings, "targets": targets} | more))


A = {"id": "a.id", "x": "a.x", "y": "a.y"}
QUERIES = {
    "star": ("SELECT * FROM a WHERE x > (SELECT max(z) FROM b)", A),
    "star except": ("SELECT * EXCEPT (id, t.x) FROM a t", {"y": "a.y"}),
    "star of one table": ("SELECT b.*, X AS v FROM a JOIN b ON a.id = b.id", {"id": "b.id", "z": "b.z", "v": "a.x"}),
    "star in a call": ("SELECT hash(*) AS h, count(*) OVER () AS n FROM b", {"h": "b.id b.z", "n": ""}),
    "spelling": ("SELECT X FROM a", {"X": "a.x"}),
    "cast": ("SELECT cast(x AS string), 1 AS one FROM a", {"x": "a.x", "one": ""}),
    "case": ("SELECT CASE WHEN id > 0 THEN x END AS v FROM a", {"v": "a.id a.x"}),
    "earlier alias": (
        "SELECT x AS v, v + 1 AS w, id AS y, y AS u FROM a",
        {"v": "a.x", "w": "a.x", "y": "a.id", "u": "a.y"},
    ),
    "ctes": ("WITH c(v) AS (SELECT x FROM a), d AS (SELECT v AS w FROM C) SELECT * FROM d", {"w": "a.x"}),
    "cte hides a mapping": ("WITH a AS (SELECT y AS x FROM a) SELECT x FROM a", {"x": "a.y"}),
    "subquery": ("SELECT t.q FROM (SELECT x, y FROM a) t(p, q)", {"q": "a.y"}),
    "scalar subquery": ("SELECT (SELECT max(z) FROM b WHERE b.id = a.id) + x AS v FROM a", {"v": "a.x b.z"}),
    "lateral subquery": ("SELECT v FROM a, LATERAL (SELECT x + z AS v FROM b)", {"v": "a.x b.z"}),
    "union": ("SELECT x, y FROM a UNION ALL (SELECT z, id FROM b)", {"x": "a.x b.z", "y": "a.y b.id"}),
    "except": ("SELECT x FROM a EXCEPT SELECT z FROM b", {"x": "a.x"}),
    "using": ("SELECT *, a.id AS l FROM a RIGHT JOIN b USING (id)", A | {"id": "b.id", "z": "b.z", "l": "a.id"}),
    "natural": ("SELECT * FROM (a NATURAL FULL JOIN b)", A | {"id": "a.id b.id", "z": "b.z"}),
    "anti": ("SELECT * FROM a LEFT ANTI JOIN b ON x = z", A),
    "window": ("SELECT sum(x) OVER w AS v FROM a WINDOW w AS (PARTITION BY id)", {"v": "a.id a.x"}),
    "values": ("SELECT k, x FROM VALUES (1) v(k) CROSS JOIN a", {"k": "", "x": "a.x"}),
    "member": ("SELECT place.lat, t.place.lon AS v FROM nested t", {"lat": "nested.place", "v": "nested.place"}),
    "all members": ("SELECT place.* FROM nested", {"lat": "nested.place", "lon": "nested.place"}),
    "member of a made struct": (
        "SELECT s.p, s['y'] + 1 AS v, s FROM (SELECT struct(x AS p, y) AS s FROM a)",
        {"p": "a.x", "v": "a.y", "s": "a.x a.y"},
    ),
    "lambda": ("SELECT transform(list, v -> v + n) AS v FROM nested", {"v": "nested.list nested.n"}),
    "lambda hides a column": ("SELECT filter(list, N -> n > 0) AS v FROM nested", {"v": "nested.list"}),
    "lateral view": (
        "SELECT n, e.i, v FROM nested LATERAL VIEW OUTER posexplode(list) e AS i, v",
        {"n": "nested.n", "i": "nested.list", "v": "nested.list"},
    ),
    "generator": ("SELECT col, n FROM (SELECT explode(list), n FROM nested)", {"col": "nested.list", "n": "nested.n"}),
    "stack": ("SELECT stack(2, 'x', x, 'y', y) AS (k, v) FROM a", {"k": "", "v": "a.x a.y"}),
}


def _join(**fields):
    return {"kind": "join", "inputs": ["a", "b"], **fields}


MAPPINGS = {
    "relation": (
        {"out": {"kind": "relation", "relation": "a", "columns": {"y": "long", "gone": "int"}}},
        {"y": "a.y", "gone": ""},
    ),
    "filter": ({"out": {"kind": "filter", "input": "a", "condition": "id IN (SELECT z FROM b)"}}, A),
    "select": ({"out": {"kind": "select", "input": "a", "columns": {"x": "y", "y": "x"}}}, {"x": "a.y", "y": "a.x"}),
    "extend": (
        {"out": {"kind": "extend", "input": "a", "columns": {"v": "x + 1", "x": "id * y"}}},
        A | {"x": "a.id a.y", "v": "a.id a.y"},
    ),
    "aggregate": (
        {
            "out": {
                "kind": "aggregate",
                "input": "a",
                "dimensions": ["id", "y % 2 AS odd"],
                "aggregations": {"v": "sum(x)", "n": "count(*)"},
            }
        },
        {"id": "a.id", "odd": "a.y", "v": "a.x", "n": ""},
    ),
    "left join": ({"out": _join(columns="id")}, A | {"z": "b.z"}),
    "full join": ({"out": _join(columns="id", mode="full")}, A | {"id": "a.id b.id", "z": "b.z"}),
    "semi join": ({"out": _join(columns="id", mode="semi")}, A),
    "join on a condition": (
        {
            "j": _join(condition="a.x = b.z"),
            "out": {"kind": "select", "input": "j", "columns": {"l": "a.id", "r": "b.id"}},
        },
        {"l": "a.id", "r": "b.id"},
    ),
}


def _out(kind, source="a", **fields):
    return {"out": {"kind": kind, "input": source, **fields}}


_JSON = {"texts": {"kind": "select", "input": "a", "columns": {"id": "id", "body": "string(x)"}}}
_FIELDS = {"fields": [{"name": "f"}]}
_RANKED = {"keyColumns": "id", "versionColumns": "x"}
MAPPINGS |= {
    kind: (_out(kind, **fields), A)
    for kind, fields in {
        "alias": {},
        "cast": {"columns": {"x": "string"}},
        "distinct": {},
        "deduplicate": {"columns": "id"},
        "latest": _RANKED,
        "earliest": _RANKED,
        "sort": {"columns": [{"x": "asc"}]},
        "observe": {"measures": {"n": "count(*)"}},
        "coalesce": {"partitions": 1},
        "rebalance": {"partitions": 1},
        "repartition": {"columns": "id"},
    }.items()
} | {
    "project": (
        _out("project", "nested", columns=["place.lat", {"column": "n", "name": "v"}]),
        {"lat": "nested.place", "v": "nested.n"},
    ),
    "drop": (_out("drop", "nested", columns=["place.*", "n"]), {"list": "nested.list"}),
    "schema": (_out("schema", columns={"Y": "long", "gone": "int"}), {"Y": "a.y", "gone": ""}),
    "conform": (_out("conform", "b", naming="snakeCaseUpper", types={"int": "long"}), {"ID": "b.id", "Z": "b.z"}),
    "stack mapping": (_out("stack", stackColumns={"x": "x", "y": "y"}), {"id": "a.id", "name": "", "value": "a.x a.y"}),
    "union mapping": (
        {"out": {"kind": "union", "inputs": ["a", "b"]}},
        {"id": "a.id b.id", "z": "b.z", "x": "a.x", "y": "a.y"},
    ),
    "extractJson": (_JSON | _out("extractJson", "texts", column="body", schema=_FIELDS), {"f": "a.x"}),
    "unpackJson": (
        _JSON | _out("unpackJson", "texts", columns=[{"name": "body", "alias": "v", "schema": _FIELDS}]),
        {"id": "a.id", "body": "a.x", "v": "a.x"},
    ),
    "historize": (_out("historize", keyColumns="id", timeColumn="x"), A | {"valid_from": "a.x", "valid_to": "a.x"}),
    "upsert": (_out("upsert", updates="b", keyColumns="id"), A | {"id": "a.id b.id"}),
    "groupedAggregate": (
        _out("groupedAggregate", aggregations={"v": "sum(x)"}, groups={"main": {"dimensions": "id"}}),
        {"id": "a.id", "v": "a.x"},
    ),
    "transitiveChildren": (
        _out("transitiveChildren", parentColumns="x", childColumns="y"),
        {"x": "a.x a.y", "y": "a.x a.y"},
    ),
    "recursiveSql": (
        {"out": {"kind": "recursiveSql", "sql": "SELECT x FROM a UNION SELECT x + 1 FROM __this__"}},
        {"x": "a.x"},
    ),
    "iterativeSql": (_out("iterativeSql", sql="SELECT x FROM __this__"), {"x": ""}),
    "nearest": (
        {
            "out": {
                "kind": "nearest",
                "left": "a",
                "right": "nested",
                "leftPosition": {"latitude": "y", "longitude": "x"},
                "rightPosition": {"latitude": "place.lat", "longitude": "place.lon"},
                "maxDistanceKm": 1,
                "columns": ["n", "place.lat"],
                "prefix": "to_",
            }
        },
        A | {"to_n": "nested.n", "to_lat": "nested.place", "distance_km": "a.x a.y nested.place"},
    ),
    "values mapping": ({"out": {"kind": "values", "columns": {"v": "int"}}}, {"v": ""}),
    "mock": ({"out": {"kind": "mock", "mapping": "b"}}, {"id": "", "z": ""}),
}

# Their columns hang on types, so they are traced once a build has told their names.
AFTER_A_BUILD = {
    "flatten": (
        _out("flatten", "nested"),
        {"place_lat": "nested.place", "place_lon": "nested.place", "list": "nested.list", "n": "nested.n"},
    ),
    "assemble": (
        _out("assemble", "nested", columns=[{"path": "place", "keep": "lat"}, {"kind": "explode", "path": "list"}]),
        {"lat": "nested.place", "list": "nested.list"},
    ),
    "explode": (
        _out("explode", "nested", array="list", outerColumns={"keep": "n"}),
        {"n": "nested.n", "list": "nested.list"},
    ),
}
