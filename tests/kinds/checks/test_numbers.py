"""Checks whose numbers do not fit the column's type."""

import json

import pytest

CASES = {
    # The type, the check, the values that pass, and those that fail.
    "wide": ("decimal(6,2)", "range, lower: -1e30, upper: 1000000", ["-9999.99", "12.5", "9999.99"], []),
    "tiny": ("tinyint", "range, lower: 0, upper: 1000", ["0", "127"], ["-1"]),
    "open": ("bigint", "range, lower: 1, upper: Infinity", ["9223372036854775807"], ["0"]),
    "half": ("int", "range, lower: 0.5, upper: 2.5", ["1", "2"], ["0", "3"]),
    "negative": ("int", "range, lower: -2.5, upper: -0.5", ["-2", "-1"], ["-3", "0"]),
    "fine": ("decimal(38,2)", "range, lower: 0.001, upper: 1.239", ["0.01", "1.23"], ["0", "1.24"]),
    "beyond": ("tinyint", "range, lower: 200, upper: 300", [], ["127", "-56"]),
    "single": ("float", "range, lower: 0.1, upper: 0.1", ["0.1"], ["0.2"]),
    "digits": ("string", "range, lower: 0, upper: 100", ["9", "50", "007", "99.5"], ["0999", "-1", "ten", "NaN"]),
    "letters": ("string", "range, lower: a, upper: c", ["b"], ["d"]),
    "listed": ("decimal(4,2)", "values, values: [1.235, 2.50, 1e3]", ["2.5"], ["1.24", "1.23"]),
    "whole": ("int", "values, values: [1.5, 2.0, 1e1]", ["2", "10"], ["1"]),
}


@pytest.mark.parametrize("engine", ["spark", "sail"])
def test_a_number_counts_as_it_is_written(shop, monkeypatch, engine):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", engine)
    types = {name: ddl for name, (ddl, *_) in CASES.items()}
    records = [{name: each} for name, (_, _, good, bad) in CASES.items() for each in (*good, *bad)]
    columns = (f"{{name: {name}, checks: [{{severity: warn, kind: {case[1]}}}]}}" for name, case in CASES.items())
    shop.define(f"""
        mappings:
          m: {{kind: values, columns: {json.dumps(types)}, records: {json.dumps(records)}}}
        relations:
          out: {{kind: file, format: parquet, location: $data/out, columns: [{", ".join(columns)}]}}
        targets:
          out: {{kind: relation, mapping: m, relation: out}}
        """)
    found = {each.name.partition(".")[0]: each for each in shop.run()["out"].findings}
    for name, (*_, bad) in CASES.items():
        failing = sorted(str(json.loads(sample)[name]).removesuffix(".0") for sample in found[name].samples)
        assert (name, found[name].failing, failing) == (
            name,
            len(bad),
            sorted(bad),
        )
