"""What has to hold after a kill, and after the run that follows it."""

import io
import json
import re

import pyarrow.parquet as pq

from flow_assets.common.errors import MissingInput
from flow_assets.storage.stores import Stores


def _rows(site, names):
    rows = []
    for name in names:
        year = re.search(r"year=(\d+)", name)
        table = pq.ParquetFile(io.BytesIO(site.place.get(name))).read(use_threads=False)
        rows += [(row["city"], int(year[1]) if year else row["year"]) for row in table.to_pylist()]
    return sorted(rows)


def our_rows(site):
    project = site.shop.load()
    try:
        snapshot = project.scope(None, {}).entity("relation", "out").snapshot({}, Stores(project))
    except MissingInput:
        return []
    return _rows(
        site, [file.uri.removeprefix(f"{site.place.url}/") for part in snapshot.partitions for file in part.files]
    )


def plain_rows(site):
    """As a tool sees them that knows no manifest."""
    return _rows(site, [name for name in site.place.names() if re.fullmatch(r"out(/[^_./][^/]*)+", name)])


def assert_whole(site):
    """Readers see the old rows or the new: in each partition, if the write is to many."""

    def units(rows):
        if site.scenario.write.folders != "many":
            return [rows]
        return [[row for row in rows if row[1] == year] for year in sorted({y for _, y in site.old + site.new + seen})]

    seen = our_rows(site)
    for found, old, new in zip(units(seen), units(site.old), units(site.new), strict=True):
        assert found in (old, new), f"readers see {seen}"
    if site.scenario.store == "disk":
        assert plain_rows(site) == seen, "a plain listing shows other rows"


def leftovers(site):
    """Everything but the input, the manifests with the files that they list, their markers, and cached objects."""
    names = {name for name in site.place.names() if not name.startswith("raw/")}
    expected = {"out/_SUCCESS", "out/_manifest.out.json"} if site.scenario.write.folders == "many" else set()
    for name in names:
        if match := re.fullmatch(r"(out/(?:year=\d+/)?)_manifest.json", name):
            manifest = json.loads(site.place.get(name))
            if manifest["files"] and not manifest.get("placeholder"):
                expected |= {name, *(match[1] + file for file in [*manifest["files"], "_SUCCESS"])}
    assert expected <= names, f"missing: {expected - names}"
    in_state = [*site.state.glob("open-batches/*"), *site.state.glob("s3-cache/*/work/*")]
    return sorted(names - expected) + [str(path.relative_to(site.state)) for path in in_state]


def assert_settled(site, rows):
    assert our_rows(site) == rows, f"readers see {our_rows(site)}, not {rows}"
    assert plain_rows(site) == rows, f"a plain listing shows {plain_rows(site)}, not {rows}"
    assert not (left := leftovers(site)), f"left behind: {left}"
    if not (write := site.scenario.write).policy:
        decision, reason = (
            site.shop.plan()["out"],
            "this input has been appended" if write.mode == "append" else "up to date",
        )
        assert (decision.reason, decision.needs_sweep) == (reason, False), decision.reason


def assert_recovers(site):
    assert_whole(site)
    site.shop.build()
    assert_settled(site, site.new)
