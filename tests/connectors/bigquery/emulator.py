"""A BigQuery emulator on loopback, and a front for it that adds what the service documents and the emulator lacks."""

import json
import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import requests

from tests.support import TOOLS, free_port, killed_at_end

PROJECT = "test-project"
_HOME = TOOLS / "bigquery"


@contextmanager
def running_emulator(folder):
    if not (_HOME / ".installed").exists():
        pytest.skip("the BigQuery emulator is not installed. Run: make tools")
    port, log = free_port(), folder / "emulator.log"
    settings = {"ENABLE_FORMAT_EXTENSIONS": "false", "METRICS_ENABLED": "false", "TRACING_ENABLED": "false"}
    # DuckDB finds its spatial extension below HOME. Any other download meets a closed port.
    closed = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy"], f"http://127.0.0.1:{free_port()}")
    environment = {"HOME": str(_HOME), "TMPDIR": str(folder), "TZ": "UTC", "PATH": os.defpath, **closed}
    ports = ["--rest-host", "127.0.0.1", "--rest-port", port, "--grpc-host", "127.0.0.1", "--grpc-port", free_port()]
    with log.open("w") as out:
        process = subprocess.Popen(
            list(map(str, [_HOME / "bin/python", "-m", "bqemulator", "start", "--ephemeral", *ports])),
            env=environment | {f"BQEMU_{name}": value for name, value in settings.items()},
            cwd=folder,
            stdout=out,
            stderr=out,
        )

    def is_ready():
        assert process.poll() is None, log.read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/healthz").ok

    with killed_at_end(process, is_ready, "the BigQuery emulator"):
        yield f"http://127.0.0.1:{port}"


class Front:
    """Adds `table$YYYYMMDD`, job ids that count once, a `lastModifiedTime` that follows loads, and results as tables.

    `intercept(method, path, load)` may answer a request itself. `loads` are the configurations of the load jobs.
    """

    def __init__(self, emulator):
        self.emulator, self.jobs, self.loads, self.changes, self.calls = emulator, {}, [], {}, 0
        self.intercept, self.loses_replies, self.uploads = lambda method, path, load: None, False, []
        self.queries = {}

    def _ask(self, method, path, **arguments):
        reply = requests.request(method, self.emulator + path, **arguments)
        return reply.status_code, reply.json() if reply.content else {}

    def _query(self, text):
        status, reply = self._ask("POST", f"/bigquery/v2/projects/{PROJECT}/queries", json={"query": text})
        assert (status, reply.get("errors")) == (200, None), reply
        return reply

    def _of_day(self, dataset, table, day):
        """The table's description, and the FROM and WHERE of the day's rows."""
        status, live = self._ask("GET", f"/bigquery/v2/projects/{PROJECT}/datasets/{dataset}/tables/{table}")
        if status != 200:
            return None, None
        where = f"{live['timePartitioning']['field']} = DATE '{day[:4]}-{day[4:6]}-{day[6:]}'"
        return live, f"FROM `{PROJECT}.{dataset}.{table}` WHERE {where}"

    def _touch(self, dataset, table, day=""):
        self.changes[dataset, table, day] = max(int(time.time() * 1000), *(t + 1 for t in self.changes.values()), 0)

    def _modified(self, live, dataset, table, day):
        times = [t for (d, n, of), t in self.changes.items() if (d, n) == (dataset, table) and (not day or of in day)]
        return str(max([int(live["creationTime" if day else "lastModifiedTime"]), *times]))

    def answer(self, method, path, headers, body):
        self.calls += 1
        plain, kept = unquote(urlsplit(path).path), {"Content-Type": headers.get("Content-Type", "application/json")}
        if plain.startswith("/upload/"):
            if reply := self.intercept("UPLOAD", plain, None):
                return reply
            self.uploads.append(body)
            return 200, {}, {"Location": f"{self.url}/uploaded/{len(self.uploads) - 1}"}
        if plain.startswith("/uploaded/"):
            return self._load(json.loads(self.uploads[int(plain.rpartition("/")[2])]), body)
        if reply := self.intercept(method, plain, None):
            return reply
        if job := self.jobs.get(plain.partition("/jobs/")[2]):
            return 200, job
        if result := re.search(r"/_bqemu_anonymous/tables/(\w+)/data$", plain):
            return self._ask("GET", f"/bigquery/v2/projects/{PROJECT}/queries/{self.queries[result[1]]}")
        if (method, plain.rpartition("/")[2]) == ("POST", "jobs"):
            status, reply = self._ask(method, path, data=body, headers=kept)
            if table := reply.get("configuration", {}).get("query", {}).get("destinationTable"):
                self.queries[table["tableId"]] = reply["jobReference"]["jobId"]
            return status, reply
        if not (match := re.search(r"/datasets/(\w+)/tables/(\w+)(?:\$(\d{8}))?(/data)?$", plain)):
            return self._ask(method, path, data=body, headers=kept)
        dataset, table, day, data = match.groups()
        if not day:
            status, reply = self._ask(method, path, data=body, headers=kept)
            if "lastModifiedTime" in reply:
                reply["lastModifiedTime"] = self._modified(reply, dataset, table, "")
            return status, reply
        live, source = self._of_day(dataset, table, day)
        if live is None:
            return failure(404, "notFound")
        if method == "DELETE":
            self._touch(dataset, table, day)
            return 200, self._query(f"DELETE {source}")
        rows = self._query(f"SELECT * {source}").get("rows", [])
        if not data:
            return 200, live | {
                "numRows": str(len(rows)),
                "lastModifiedTime": self._modified(live, dataset, table, day),
            }
        # An empty page first, and then one row at a time.
        position = int(parse_qs(urlsplit(path).query).get("pageToken", ["-1"])[0])
        page = {"rows": [rows[position]]} if position >= 0 else {}
        return 200, page | ({"pageToken": str(position + 1)} if position + 1 < len(rows) else {})

    def _load(self, job, body):
        job_id, load = job["jobReference"]["jobId"], job["configuration"]["load"]
        if job_id in self.jobs:
            return failure(409, "duplicate")
        self.loads.append(json.loads(json.dumps(load)))
        dataset, (table, _, day) = (
            load["destinationTable"]["datasetId"],
            load["destinationTable"]["tableId"].partition("$"),
        )
        if error := self.intercept("LOAD", table, load):
            self.jobs[job_id] = job | {"status": {"state": "DONE", "errorResult": error}}
            return 200, self.jobs[job_id]
        if day and load["writeDisposition"] == "WRITE_TRUNCATE":
            self._query(f"DELETE {self._of_day(dataset, table, day)[1]}")
            load["destinationTable"]["tableId"], load["writeDisposition"] = table, "WRITE_APPEND"
        upload = requests.post(
            f"{self.emulator}/upload/bigquery/v2/projects/{PROJECT}/jobs?uploadType=resumable", json=job
        )
        whole = {"Content-Range": f"bytes 0-{len(body) - 1}/{len(body)}"}
        reply = requests.put(upload.headers["Location"], body, headers=whole).json()
        self._touch(dataset, table, day)
        self.jobs[job_id] = reply | {"jobReference": job["jobReference"], "statistics": {}}
        return (
            failure(503, "backendError")
            if self.loses_replies
            else (200, self.jobs[job_id] | {"status": {"state": "RUNNING"}} if day else self.jobs[job_id])
        )


def failure(status, reason):
    return status, {"error": {"code": status, "message": reason, "errors": [{"reason": reason}]}}


@contextmanager
def running_front(emulator):
    front = Front(emulator)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply, *headers = front.answer(self.command, self.path, self.headers, body)
            self.send_response(200 if status == 204 else status)
            for name, value in dict(*headers, **{"Content-Type": "application/json"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        front.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield front
        server.shutdown()
