"""One bucket of S3, through a plain client. The client retries throttling and failed connections."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import filterfalse, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError, FlexibleChecksumError
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential
from urllib3.exceptions import HTTPError

from flow_assets.common.errors import StorageError
from flow_assets.storage import local
from flow_assets.storage.lease import Lease, is_abandoned
from flow_assets.storage.s3_errors import code_of, explained, is_absent, is_denied
from flow_assets.storage.s3_settings import ATTEMPTS
from flow_assets.storage.store import CHUNK_SIZE, Entries, Lock, Store, StoredFile
from flow_assets.storage.transfers import Transfer, Watcher, in_parallel

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

T = TypeVar("T")
_LARGEST_SINGLE_PUT = 5 * 1000**3
_DELETES_PER_REQUEST = 1000
_CHUNK = 256 * 1024
_FIRST_PAUSE = 0.1


@dataclass
class S3Store(Store):
    client: S3Client
    bucket: str
    encryption: Mapping[str, Any]
    lease_seconds: float
    watcher: Watcher

    def _key(self, uri: str) -> str:
        return uri.removeprefix(f"s3://{self.bucket}").removeprefix("/")

    def _at(self, uri: str) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self._key(uri)}

    def _stored(self, item: Any) -> StoredFile:
        return StoredFile(
            f"s3://{self.bucket}/{item['Key']}", item["Size"], item["ETag"], item["LastModified"].timestamp()
        )

    def _pages(self, folder: str, **options: Any) -> Iterator[Any]:
        prefix = f"{key}/" if (key := self._key(folder)) else ""
        with explained("list", folder):
            yield from self.client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=prefix, **options
            )

    def entries(self, folder: str) -> Entries | None:
        try:
            return self._entries(folder)
        except StorageError as error:
            # One object can be read without the right to list.
            if is_denied(error.__cause__) and self._key(folder):
                with suppress(BotoCoreError, ClientError):
                    self.client.head_object(**self._at(folder))
                    return None
            raise

    def _entries(self, folder: str) -> Entries | None:
        found, exists = Entries(), not self._key(folder)
        for page in self._pages(folder, Delimiter="/"):
            exists = exists or bool(page.get("Contents") or page.get("CommonPrefixes"))
            files = filterfalse(_is_marker, map(self._stored, page.get("Contents", [])))
            found.files.update({file.name: file for file in files})
            found.folders.extend(
                filter(None, (item["Prefix"].split("/")[-2] for item in page.get("CommonPrefixes", [])))
            )
        return found if exists else None

    def walk(self, folder: str) -> Iterator[StoredFile]:
        return filterfalse(_is_marker, self._below(folder))

    def scan(self, folder: str, after: str, enters: Callable[[str], bool]) -> Iterator[StoredFile]:
        if self.bucket.endswith("--x-s3"):
            raise StorageError(f"cannot watch {folder}: a directory bucket lists its keys in no order")
        return filterfalse(_is_marker, self._below(folder, **({"StartAfter": self._key(after)} if after else {})))

    def _below(self, folder: str, **options: Any) -> Iterator[StoredFile]:
        return (self._stored(item) for page in self._pages(folder, **options) for item in page.get("Contents", []))

    def stat(self, uri: str) -> StoredFile | None:
        with explained("read", uri):
            try:
                head = self.client.head_object(**self._at(uri))
            except ClientError as error:
                if is_absent(error) or (is_denied(error) and self._is_no_object(self._key(uri))):
                    return None
                raise
        return StoredFile(uri, head["ContentLength"], head["ETag"], head["LastModified"].timestamp())

    def _is_no_object(self, key: str) -> bool:
        """For a key that may not be looked at. Rights on `folder/*` leave out the key `folder` itself."""
        for prefix in (key, f"{key}/"):
            try:
                page = self.client.list_objects_v2(Bucket=self.bucket, Prefix=prefix, MaxKeys=1)
                return all(item["Key"] != key for item in page.get("Contents", []))
            except ClientError as error:
                if not is_denied(error):
                    raise
        return False

    def _fetch(self, uri: str) -> tuple[bytes, Any] | None:
        def fetch() -> tuple[bytes, Any]:
            reply = self.client.get_object(**self._at(uri))
            return _reading(reply["Body"].read), reply

        with explained("read", uri):
            try:
                return _retrying(fetch, uri)
            except ClientError as error:
                if is_absent(error):
                    return None
                raise

    def read(self, uri: str) -> bytes | None:
        return fetched[0] if (fetched := self._fetch(uri)) else None

    def write(self, uri: str, content: bytes) -> None:
        with explained("write", uri):
            self.client.put_object(**self._at(uri), Body=content, **self.encryption)

    def chunks(self, file: StoredFile) -> Iterator[bytes]:
        return (self.span(file, start, CHUNK_SIZE) for start in range(0, file.size, CHUNK_SIZE))

    def span(self, file: StoredFile, start: int, size: int) -> bytes:
        def fetch() -> bytes:
            span = f"bytes={start}-{start + size - 1}"
            return _reading(self.client.get_object(**self._at(file.uri), IfMatch=file.version, Range=span)["Body"].read)

        with explained("read", file.uri):
            return _retrying(fetch, file.uri)

    def write_chunks(self, uri: str, chunks: Iterable[bytes]) -> None:
        # A request can be retried only from a file, and one without a name outlives no kill.
        with explained("write", uri), local.explained("write", tempfile.gettempdir()), tempfile.TemporaryFile() as body:
            size = sum(map(body.write, chunks))
            body.seek(0)
            if size <= _LARGEST_SINGLE_PUT:
                self.client.put_object(**self._at(uri), Body=body, **self.encryption)
            else:
                self.client.upload_fileobj(body, **self._at(uri), ExtraArgs=dict(self.encryption))

    def put_if(self, uri: str, content: bytes, version: str | None) -> str | None:
        """The new ETag, or None if the object is not at that version.

        Some servers, MinIO among them, let the condition pass where the object has been deleted. So look first.
        """
        condition: dict[str, Any] = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        put = partial(self.client.put_object, **self._at(uri), Body=content, **condition, **self.encryption)
        with explained("write", uri):
            try:
                return _retrying(put, uri)["ETag"]
            except ClientError as error:
                if not is_absent(error) and code_of(error) != "PreconditionFailed":
                    raise
        # When a reply is lost, the client's retry collides with its own first try.
        fetched = self._fetch(uri)
        return str(fetched[1]["ETag"]) if fetched and fetched[0] == content else None

    def replace(self, uri: str, content: bytes, version: str | None) -> str:
        is_gone = version and self.stat(uri) is None
        if is_gone or (written := self.put_if(uri, content, version)) is None:
            raise StorageError(f"another writer has changed {uri}, so nothing was published", hint="Build again.")
        return written

    def delete_if(self, uri: str, version: str | None) -> bool:
        # Some servers, MinIO among them, ignore the condition, and some refuse it.
        if version is None or self.version(uri) != version:
            return False
        with explained("delete", uri):
            try:
                _retrying(partial(self.client.delete_object, **self._at(uri), IfMatch=version), uri)
            except ClientError as error:
                if is_absent(error) or code_of(error) == "PreconditionFailed":
                    return False
                if code_of(error) != "NotImplemented":
                    raise
                self.delete([uri])
        return True

    def delete(self, uris: Sequence[str]) -> None:
        # One control character in the request's XML would fail all of its keys.
        together = [uri for uri in uris if uri.isprintable()]
        for start in range(0, len(together), _DELETES_PER_REQUEST):
            batch = together[start : start + _DELETES_PER_REQUEST]
            with explained("delete", batch[0]):
                objects: Any = [{"Key": self._key(uri)} for uri in batch]
                reply = self.client.delete_objects(Bucket=self.bucket, Delete={"Objects": objects, "Quiet": True})
            # The request succeeds even where single keys fail, and those are not retried for us.
            for failure in reply.get("Errors", []):
                self._delete_alone(f"s3://{self.bucket}/{failure['Key']}")
        for uri in filterfalse(str.isprintable, uris):
            self._delete_alone(uri)

    def _delete_alone(self, uri: str) -> None:
        with explained("delete", uri):
            self.client.delete_object(**self._at(uri))

    def delete_tree(self, uri: str) -> None:
        self.delete([file.uri for file in self._below(uri)])

    def keep_folder(self, uri: str) -> None:
        self.write(f"{uri}/", b"")

    def drop_folder(self, uri: str) -> None:
        # Only markers, so that an object that arrives meanwhile is safe.
        markers = list(takewhile(_is_marker, self._below(uri)))
        if markers and next(self.walk(uri), None) is None:
            self.delete([marker.uri for marker in markers])

    def move_in(self, moves: Sequence[tuple[StoredFile, str]]) -> None:
        uploads = any(file.uri.startswith("/") for file, _ in moves)
        transfer = Transfer("uploading" if uploads else "copying", len(moves), sum(file.size for file, _ in moves))
        in_parallel(transfer, moves, lambda move: self._put(*move, transfer), self.watcher)

    def _put(self, file: StoredFile, uri: str, transfer: Transfer) -> None:
        # One request where S3 allows it: a killed multipart upload leaves parts that no listing shows.
        is_local, is_small, extra = file.uri.startswith("/"), file.size <= _LARGEST_SINGLE_PUT, dict(self.encryption)
        source: Any = None if is_local else self._at(file.uri)
        transfer.advance(0)
        with explained("write", uri), local.explained("read", file.uri):
            if is_local and is_small:
                with open(file.uri, "rb") as body:
                    self.client.put_object(**self._at(uri), Body=body, **extra)
            elif is_local:
                self.client.upload_file(file.uri, **self._at(uri), ExtraArgs=extra)
            elif is_small:
                self.client.copy_object(**self._at(uri), CopySource=source, **extra)
            else:
                self.client.copy(source, **self._at(uri), ExtraArgs=extra)
        transfer.advance(file.size)

    def download(self, file: StoredFile, path: Path, transfer: Transfer) -> None:
        """Exactly the listed version. After a dropped connection it goes on where it was."""

        def fetch_rest() -> None:
            if out.tell() < file.size:
                rest: dict[str, Any] = {"Range": f"bytes={out.tell()}-"} if out.tell() else {}
                body = self.client.get_object(**self._at(file.uri), IfMatch=file.version, **rest)["Body"]
                try:
                    while chunk := _reading(partial(body.read, _CHUNK)):
                        transfer.advance(out.write(chunk))
                except _Garbled:
                    transfer.advance(-out.tell())
                    out.truncate(out.seek(0))
                    raise

        with explained("read", file.uri), local.explained("write", str(path)), path.open("wb") as out:
            _retrying(fetch_rest, file.uri)

    def try_lock(self, uri: str) -> Lock | None:
        lease = _S3Lease(self, uri)
        if not lease.renew():
            if (held := self._fetch(uri)) is None:
                return None
            content, reply = held
            # Both times are the server's, so our clock does not matter.
            age = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"]) - reply["LastModified"]
            lease.version = reply["ETag"]
            if not (is_abandoned(content, age.total_seconds() - 1) and lease.renew()):
                return None
        return lease.keep_alive()


class _S3Lease(Lease):
    def __init__(self, store: S3Store, uri: str) -> None:
        super().__init__(uri, store.lease_seconds)
        self.store = store
        self.version: str | None = None

    def renew(self) -> bool:
        # That a lease is there is not enough: another writer's could be gone by the time of the put.
        if self.version and self.store.version(self.uri) != self.version:
            return False
        version = self.store.put_if(self.uri, self.content(), self.version)
        self.version = version or self.version
        return version is not None

    def remove(self) -> None:
        self.store.delete_if(self.uri, self.version)


class _Dropped(Exception):
    """The reply broke off in its body, which the client does not retry."""

    problem = "the connection dropped"


class _Garbled(_Dropped):
    problem = "its checksum was wrong"


def _is_marker(file: StoredFile) -> bool:
    """A folder marker is a key that ends in a slash, or the kind that EMR and Hadoop's `s3n` write."""
    return not file.name or (file.name.endswith("_$folder$") and not file.size)


def _reading(read: Callable[[], bytes]) -> bytes:
    try:
        return read()
    except FlexibleChecksumError as error:
        raise _Garbled from error
    except (BotoCoreError, HTTPError, ConnectionError) as error:
        raise _Dropped from error


def _retrying(request: Callable[[], T], uri: str) -> T:
    """Retries the failures that boto3 does not: a broken download, and a conflict between conditional requests."""
    stop, wait = stop_after_attempt(ATTEMPTS), wait_exponential(_FIRST_PAUSE)
    try:
        return Retrying(stop=stop, wait=wait, retry=retry_if_exception(_is_transient), reraise=True)(request)
    except _Dropped as error:
        raise StorageError(f"cannot read {uri}: {error.problem} {ATTEMPTS} times") from error


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, ClientError):
        # Another request for the key was under way. That says nothing about the condition.
        return code_of(error) == "ConditionalRequestConflict"
    return isinstance(error, _Dropped)
