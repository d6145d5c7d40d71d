"""What a sensor remembers between ticks. This is a stored format; see docs/storage.md."""

import base64
import hashlib
import json
import uuid
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from loader.errors import FlowAssetsError

VERSION = 1
_BITS, _FEWER_BITS = 48, 32
_RESET = "Or reset the sensor's cursor in Dagster: the files that are there then count as seen."


def short_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=_BITS // 8).digest())


def tiny_hash(text: str) -> int:
    return short_hash(text) % (1 << _FEWER_BITS)


class FileSummary(NamedTuple):
    """Summarizes a set of files in five numbers that do not depend on their order."""

    files: int = 0
    digest: int = 0
    newest: int = 0
    """The latest arrival, in milliseconds since the epoch."""
    tied: int = 0
    """How many files arrived just then: S3's clock may tick in seconds."""
    inodes: int | None = 0
    """A digest of the local files' inodes and their times. None in a cursor of the first release."""

    @classmethod
    def of(cls, identity: str, arrived: float, inode: int | None = None) -> "FileSummary":
        inodes = 0 if inode is None else tiny_hash(f"{inode} {arrived}")
        return cls(1, short_hash(identity), int(arrived * 1000), 1, inodes)

    def plus(self, other: "FileSummary") -> "FileSummary":
        newest = max(self.newest, other.newest)
        tied = self.tied * (self.newest == newest) + other.tied * (other.newest == newest)
        inodes = None if self.inodes is None or other.inodes is None else (self.inodes + other.inodes) % 2**_FEWER_BITS
        return FileSummary(self.files + other.files, (self.digest + other.digest) % 2**_BITS, newest, tied, inodes)

    def differs(self, before: "FileSummary") -> bool:
        """Whether the files changed, even if a local one was replaced by one of the same size and time."""
        if self[:2] != before[:2]:
            return True
        if self.inodes is None or before.inodes is None:
            return bool(self.inodes) and self.newest > before.newest
        return self.inodes != before.inodes

    def has_only_lost(self, before: "FileSummary") -> bool:
        """Whether files went, and none came or changed, as far as their times tell."""
        return self.files < before.files and (self.newest, self.tied) <= (before.newest, before.tied)


class OpenFolder(NamedTuple):
    """A folder that a listing is in the middle of. Its manifest may be yet to come."""

    slot: str
    summary: FileSummary
    manifest: str = ""
    """`commit` or `placeholder`, once one of ours is found."""


@dataclass
class Listing:
    """One pass over a source, which may take several ticks."""

    started: float
    after: str = ""
    found: dict[str, FileSummary] = field(default_factory=dict)
    open: dict[str, OpenFolder] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    """The error, by folder."""
    commits: dict[str, str] = field(default_factory=dict)
    undated: dict[str, list[int]] = field(default_factory=dict)


@dataclass
class SourceState:
    """What the sensor knows of one source. A slot is the path of one of the source's partitions."""

    seen: dict[str, FileSummary] | None = None
    """None until the first listing is complete."""
    unsettled: dict[str, list[float]] = field(default_factory=dict)
    """When a slot's burst of changes was first and last seen."""
    settled: list[str] = field(default_factory=list)
    """Changed slots that have not been turned into work yet."""
    commits: dict[str, str] = field(default_factory=dict)
    """The commit in each manifest, by a hash of its path and version, so that it is read only once."""
    listing: Listing | None = None
    listed: float = 0.0
    undated: dict[str, list[int]] | None = None
    """By slot, a hash of each file or folder that can arrive with an old time. The first release kept none."""


class AssetPartition(NamedTuple):
    """A partition of an asset. Without partitions, the key is empty."""

    asset: str
    key: str


class PendingWork(NamedTuple):
    since: float
    failures: int = 0
    not_before: float = 0.0


class TopicPoll(NamedTuple):
    """The latest poll of one asset's topics."""

    at: float = 0.0
    digest: int = 0
    """A hash of the backlog that last queued the asset."""
    owed: float = 0.0
    """When the asset was last queued."""


@dataclass
class InFlightRun:
    """A requested run. `owed` names the assets that caused it; its other assets are downstream of those."""

    run_key: str
    key: str
    assets: list[str]
    owed: list[str]
    failures: int
    since: float

    @property
    def items(self) -> list[AssetPartition]:
        return [AssetPartition(asset, self.key) for asset in self.assets]


@dataclass
class Cursor:
    epoch: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    """Part of each run key, so that a reset cursor never repeats one."""
    serial: int = 0
    sources: dict[str, SourceState] = field(default_factory=dict)
    owed: dict[AssetPartition, PendingWork] = field(default_factory=dict)
    flights: list[InFlightRun] = field(default_factory=list)
    backlogs: dict[str, TopicPoll] = field(default_factory=dict)

    def encode(self) -> str:
        state = vars(self) | {"owed": list(self.owed.items())}
        packed = zlib.compress(json.dumps(state, default=vars, separators=(",", ":")).encode())
        return json.dumps({"version": VERSION, "state": base64.b64encode(packed).decode()})

    @classmethod
    def decode(cls, text: str | None) -> Self:
        if not text:
            return cls()
        try:
            envelope = json.loads(text)
            if envelope["version"] != VERSION:
                raise FlowAssetsError(
                    f"the sensor's cursor has format version {envelope['version']}; this release reads {VERSION}",
                    hint=f"Upgrade flow-assets. {_RESET}",
                )
            state = json.loads(zlib.decompress(base64.b64decode(envelope["state"])))
            return cls(
                state["epoch"],
                state["serial"],
                {name: _source_state(source) for name, source in state["sources"].items()},
                {AssetPartition(*item): PendingWork(*pending) for item, pending in state["owed"]},
                [InFlightRun(**run) for run in state["flights"]],
                {name: TopicPoll(*poll) for name, poll in state.get("backlogs", {}).items()},
            )
        except (ValueError, KeyError, TypeError, zlib.error) as error:
            raise FlowAssetsError("the sensor's cursor is damaged", hint=f"Put the last one back. {_RESET}") from error


def _summary(numbers: list[Any]) -> FileSummary:
    summary = FileSummary(*numbers)
    return summary if len(numbers) == len(summary) else summary._replace(inodes=None)


def _summaries(stored: dict[str, list[int]]) -> dict[str, FileSummary]:
    return {slot: _summary(numbers) for slot, numbers in stored.items()}


def _source_state(stored: dict[str, Any]) -> SourceState:
    state = SourceState(**stored)
    state.seen = None if stored["seen"] is None else _summaries(stored["seen"])
    if listing := stored["listing"]:
        folders = {
            uri: OpenFolder(slot, _summary(summary), kind) for uri, (slot, summary, kind) in listing["open"].items()
        }
        state.listing = Listing(**listing | {"found": _summaries(listing["found"]), "open": folders})
    return state
