"""Sees each step that a build takes, from inside its process and with no help from the product."""

import math
import os
import re
import sys
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import pulsar
import sqlalchemy as db
from botocore.endpoint import Endpoint
from pyspark.sql.classic.dataframe import DataFrame
from pyspark.sql.connect.dataframe import DataFrame as RemoteDataFrame

from flow_assets.connectors.jdbc.leases import RowLease
from flow_assets.core.runtime import Progress
from flow_assets.storage import commit_protocols

_CHANGE = re.compile(
    r"\s*(INSERT|UPDATE|DELETE|CREATE|DROP|ALTER|TRUNCATE)(?: INTO| FROM| TABLE| INDEX \w+ ON)? [\"`]?(\w+)"
)
_LEASE_TOKEN = re.compile(r"'lock [0-9a-f]{32}'")


@dataclass(frozen=True)
class Step:
    """Something that the build is about to do."""

    number: int
    phase: str
    action: str
    path: str = ""
    time: float = field(default_factory=time.monotonic, compare=False)

    def __str__(self):
        return f"step {self.number} ({self.phase}): {self.action} {self.path}"


class Watch(Progress):
    """Calls `before` ahead of each phase, query and change to S3, a database, a topic or the disk below `root`.

    Calls that change nothing are no steps. Neither are those inside a tree that is being deleted, whose order is
    arbitrary, after the first two; nor the repeats of an action in the download cache within one phase.
    """

    def __init__(self, root, before):
        self._root, self._before = str(root), before
        self._phase, self._count, self._in_tree, self._seen = "decide", 0, 0, set()
        self._one_at_a_time = threading.RLock()

    def install(self):
        sys.addaudithook(self._audit)
        self._wrap(commit_protocols, "exchange", lambda first, second: self._on_disk("exchange", second))
        self._wrap(Endpoint, "make_request", self._request)
        for frame in (DataFrame, RemoteDataFrame):
            self._wrap(frame, "collect", lambda _: self._step("query"))
        self._wrap(pulsar.Producer, "send_async", lambda to, *_: self._step("send", to.topic().rpartition("/")[2]))
        self._wrap(pulsar.Consumer, "acknowledge", lambda *_: self._step("acknowledge"))
        self._wrap(RowLease, "take", lambda _: self._step("lock"))
        self._wrap(RowLease, "remove", lambda _: self._step("unlock"))
        db.event.listen(db.Engine, "before_cursor_execute", self._statement)
        db.event.listen(db.Engine, "commit", self._commit)
        return self

    def phase(self, report, name):
        self._phase = name
        if name in ("stage", "verify", "publish"):
            self._step("begin")

    def _wrap(self, owner, name, first):
        original = getattr(owner, name)

        def wrapper(*arguments):
            first(*arguments)
            return original(*arguments)

        setattr(owner, name, wrapper)

    def _step(self, action, path=""):
        with self._one_at_a_time:
            self._count += 1
            self._before(Step(self._count, self._phase, action, re.sub(r"[0-9a-f]{12,}", "#", path)))

    def _request(self, _, operation, request):
        # A lease is renewed by the clock, so its renewals have no place in the order.
        if request["method"] not in ("GET", "HEAD") and threading.current_thread().name != "lease":
            keys = re.findall(r"<Key>(.*?)</Key>", request["body"].decode()) if request["method"] == "POST" else []
            self._step(operation.name, " ".join(keys) or unquote(urlsplit(request["url"]).path).split("/", 2)[2])

    def _statement(self, connection, _, statement, parameters, *__):
        if (change := _CHANGE.match(statement)) and not _LEASE_TOKEN.search(repr(parameters)):
            if connection.info.get("changed") in (None, "flow_assets_manifests"):
                connection.info["changed"] = change[2]
            self._step(*change.groups())

    def _commit(self, connection):
        if table := connection.info.pop("changed", None):
            self._step("COMMIT", table)

    def _audit(self, event, arguments):
        match event, arguments:
            case "open", (str() | os.PathLike() as path, _, flags) if flags & (os.O_WRONLY | os.O_RDWR):
                self._on_disk("open", path)
            case "fcntl.flock", _ if self._phase != "publish":
                self._step("flock")
            case "shutil.rmtree", (path, *_):
                # Sail's temporary files are removed when the build is over.
                self._in_tree = math.inf if "flow-assets-sail-" in os.fspath(path) else 0
            case (("os.remove" | "os.rmdir"), (_, folder)) if folder not in (None, -1):
                self._in_tree += 1
                if self._in_tree <= 2:
                    self._step("delete in a tree")
            case "os.mkdir", (path, *_) if not os.path.lexists(path) and os.path.isdir(os.path.dirname(path)):
                self._on_disk("mkdir", path)
            case "os.remove", (path, _) if os.path.lexists(path):
                self._on_disk("delete", path)
            case "os.rmdir", (path, _) if os.path.isdir(path) and not os.listdir(path):
                self._on_disk("rmdir", path)
            case (("os.rename" | "os.link"), (_, path, *_)):
                self._on_disk(event.removeprefix("os."), path)

    def _on_disk(self, action, path):
        if not (path := os.fspath(path)).startswith(self._root):
            return
        with self._one_at_a_time:
            if "/s3-cache" in path:
                if (self._phase, action) in self._seen:
                    return
                self._seen.add((self._phase, action))
            self._step(action, os.path.relpath(path, self._root))


def refuse_exchange(*_):
    raise OSError("as on NFS")
