"""Times a sensor's ticks on 100,000 objects: local files, and a loopback server that answers S3's listing requests."""

import json
import os
import tempfile
import time
from bisect import bisect_right
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import dagster as dg

from flow_assets import load_definitions
from flow_assets.watching.cursor import Cursor

OBJECTS = 100_000
FACTS = "<LastModified>2025-01-01T00:00:00.000Z</LastModified><Size>1</Size><StorageClass>STANDARD</StorageClass>"
MODEL = """
relations:
  raw: {kind: file, location: $root/raw, pattern: $year, partitions: {name: year, type: int}}
  out: {kind: file, location: "${project.basedir}/out", partitions: {name: year, type: int}}
mappings:
  raw: {kind: relation, relation: raw, partitions: {year: $year}}
targets:
  out: {kind: relation, mapping: raw, relation: out, partition: {year: $year}}
jobs:
  main: {targets: out, parameters: {name: year, type: int}}
"""


def keys_in(years: int) -> list[str]:
    return sorted(f"raw/{1901 + number % years}/{number:06d}-99999.gz" for number in range(OBJECTS))


def listing_server(keys: list[str]) -> HTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            start = bisect_right(keys, query.get("continuation-token") or query.get("start-after", ""))
            page, more = keys[start : start + 1000], start + 1000 < len(keys)
            items = "".join(f'<Contents><Key>{key}</Key><ETag>"{0:032x}"</ETag>{FACTS}</Contents>' for key in page)
            token = f"<NextContinuationToken>{page[-1]}</NextContinuationToken>" if more else ""
            self.send_response(200)
            self.end_headers()
            body = f"<ListBucketResult><IsTruncated>{json.dumps(more)}</IsTruncated>{token}{items}</ListBucketResult>"
            self.wfile.write(body.encode())

        def log_message(self, *_: object) -> None: ...

    return HTTPServer(("127.0.0.1", 0), Handler)


def measure(label: str, project: Path, root: str) -> None:
    definitions = load_definitions(project, environment={"root": root})
    sensor, cursor, seconds, cpu = definitions.resolve_sensor_def("bench__main__sensor"), None, [], time.process_time()
    while not cursor or any(source.seen is None for source in Cursor.decode(cursor).sources.values()):
        start = time.perf_counter()
        with dg.build_sensor_context(dg.DagsterInstance.ephemeral(), cursor, resources=definitions.resources) as tick:
            result = sensor.evaluate_tick(tick)
        seconds.append(f"{time.perf_counter() - start:.1f} s")
        cursor = result.cursor
        assert "cannot" not in str(result.skip_message), result.skip_message
    (source,) = Cursor.decode(cursor).sources.values()
    assert sum(tally.files for tally in (source.seen or {}).values()) == OBJECTS
    print(f"{label}: {' + '.join(seconds)} ({time.process_time() - cpu:.1f} s of CPU), cursor {len(cursor):,} bytes")


def main() -> None:
    os.environ.update(AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none", DAGSTER_DISABLE_TELEMETRY="1")
    for years in (120, 1):
        with tempfile.TemporaryDirectory() as name:
            folder, keys = Path(name), keys_in(years)
            (folder / "project.yml").write_text("name: bench\nmodules: [model.yml]")
            (folder / "model.yml").write_text(MODEL)
            for year in range(years):
                (folder / "raw" / str(1901 + year)).mkdir(parents=True)
            for key in keys:
                (folder / key).touch()
            measure(f"local, {years} partitions", folder, name)
            with listing_server(keys) as server:
                process = get_context("fork").Process(target=server.serve_forever, daemon=True)
                process.start()
                endpoint = f"http://127.0.0.1:{server.server_port}"
                os.environ.update(AWS_ENDPOINT_URL=endpoint, AWS_ENDPOINT_URL_S3=endpoint)
                measure(f"S3, {years} partitions", folder, "s3://bench")
                process.kill()


if __name__ == "__main__":
    main()
