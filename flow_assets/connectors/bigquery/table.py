"""One table, and every call to BigQuery about it. Each has a time limit."""

from __future__ import annotations

import itertools
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, cast

import requests
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, TransportError
from google.cloud import bigquery
from google.oauth2 import service_account
from tenacity import Retrying, retry_if_exception, retry_if_result, stop_after_attempt, wait_exponential

from flow_assets.common.errors import BuildError, MissingInput, StorageError

_SECONDS, _SECONDS_PER_UPLOAD, _ROWS_PER_PAGE = 60, 600, 20_000
_RETRY = bigquery.DEFAULT_RETRY.with_timeout(2 * _SECONDS)
_LIMITS: dict[str, Any] = {"retry": _RETRY, "timeout": _SECONDS}
_TRANSIENT_REASONS = (
    *("backendError", "internalError", "rateLimitExceeded"),
    *("jobBackendError", "jobInternalError", "jobRateLimitExceeded"),
)
_TRANSIENT_FAILURES = (
    *(exceptions.ServerError, exceptions.TooManyRequests, exceptions.Conflict),
    *(requests.ConnectionError, requests.Timeout, TransportError),
)
_FIRST_DAY, _LAST_DAY = date(1960, 1, 1), date(2159, 12, 31)
_ATTEMPTS, _FIRST_PAUSE = 4, 5
_FAILURES = (exceptions.GoogleAPIError, GoogleAuthError, requests.RequestException)


def connect(project: str, endpoint: str | None, key_file: Path | None) -> bigquery.Client:
    if endpoint:
        anonymous = cast(Any, AnonymousCredentials)()
        return bigquery.Client(project, anonymous, client_options={"api_endpoint": endpoint.rstrip("/")})
    try:
        key = cast(Any, service_account.Credentials).from_service_account_file(str(key_file)) if key_file else None
    except (OSError, ValueError, AttributeError, TypeError, GoogleAuthError) as error:
        # The library's own words may quote the file.
        problem = getattr(error, "strerror", None) or "it is not the JSON key of a service account"
        raise BuildError(f"cannot use the key file {key_file}: {problem}") from None
    try:
        return bigquery.Client(project, key)
    except DefaultCredentialsError:
        hint = "Run 'gcloud auth application-default login', set GOOGLE_APPLICATION_CREDENTIALS, or give a 'keyFile'."
        raise BuildError("no usable credentials for BigQuery were found", hint=hint) from None


@dataclass(frozen=True)
class BigQueryTable:
    client: bigquery.Client
    dataset: str
    name: str
    day: date | None = None
    """Narrows it to one partition."""

    def __str__(self) -> str:
        return f"{self.client.project}.{self.dataset}.{self.reference.table_id}"

    @property
    def reference(self) -> bigquery.TableReference:
        suffix = "$" + self.day.isoformat().replace("-", "") if self.day else ""
        return bigquery.DatasetReference(self.client.project, self.dataset).table(self.name + suffix)

    def on(self, day: date | None) -> BigQueryTable:
        if day and not _FIRST_DAY <= day <= _LAST_DAY:
            hint = f"It keeps the days before {_FIRST_DAY} and after {_LAST_DAY} together. Use the table as a whole."
            raise BuildError(f"BigQuery has no partition for {day}", hint=hint)
        return replace(self, day=day)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            cause = error.cause if isinstance(error, exceptions.RetryError) else error
            said = " ".join(str(getattr(cause, "message", cause)).split())[:500]
            raise StorageError(f"BigQuery failed for the table {self}: {said}") from error

    def find(self) -> bigquery.Table | None:
        with self._explained(), suppress(exceptions.NotFound):
            return self.client.get_table(self.reference, **_LIMITS)
        return None

    def require(self) -> bigquery.Table:
        if (live := self.find()) is None:
            raise MissingInput(f"the BigQuery table {self} does not exist")
        return live

    def create(self, wanted: bigquery.Table, location: str | None) -> bigquery.Table:
        """Also its dataset. Another writer may be quicker."""
        dataset = bigquery.Dataset(bigquery.DatasetReference(self.client.project, self.dataset))
        with self._explained():
            try:
                # Creating one that exists would still need the right to.
                self.client.get_dataset(dataset.reference, **_LIMITS)
            except exceptions.NotFound:
                if location:
                    dataset.location = location
                self.client.create_dataset(dataset, exists_ok=True, **_LIMITS)
            return self.client.create_table(wanted, exists_ok=True, **_LIMITS)

    def change_schema(self, live: bigquery.Table, fields: Sequence[bigquery.SchemaField]) -> None:
        """Does nothing if the table has changed since `live` was fetched."""
        live.schema = fields
        with self._explained(), suppress(exceptions.PreconditionFailed):
            self.client.update_table(live, ["schema"], **_LIMITS)

    def drop(self) -> None:
        with self._explained():
            self.client.delete_table(self.reference, not_found_ok=True, **_LIMITS)

    def clear(self) -> None:
        if self.day:
            return self.drop()
        # The relation lets no backtick into a name.
        text, location = f"TRUNCATE TABLE `{self}`", self.require().location

        def submit(job_id: str) -> Any:
            return self.client.query(text, job_id=job_id, location=location, job_retry=None, **_LIMITS)

        self._run(submit, f"flow_assets_{uuid.uuid4().hex}", location)
        return None

    def _rows(self, fields: Sequence[bigquery.SchemaField], **limit: Any) -> Any:
        return self.client.list_rows(bigquery.Table(self.reference, fields), **limit, **_LIMITS)

    def pages(self, fields: Sequence[bigquery.SchemaField]) -> Iterator[list[dict[str, Any]]]:
        """`fields` has to match the table's by position. A page may be empty, even one that is not the last."""
        with self._explained():
            for page in self._rows(fields, page_size=_ROWS_PER_PAGE).pages:
                yield [dict(row.items()) for row in page]

    def _queried(self, live: bigquery.Table, columns: str, limit: str = "") -> Any:
        """Only a query is sure to see the rows that are still in the streaming buffer."""
        by_day = (
            f" WHERE `{live.time_partitioning.field}` = DATE '{self.day}'"
            if self.day and live.time_partitioning
            else ""
        )
        text = f"SELECT {columns} FROM `{self.on(None)}`{by_day}{limit}"
        return self.client.query(text, location=live.location, **_LIMITS)

    def with_streamed_rows(self, live: bigquery.Table) -> BigQueryTable:
        """A table to page through: this one, or while it has a streaming buffer the result of a query."""
        if not live.streaming_buffer:
            return self
        with self._explained():
            if (job := _finished(self._queried(live, "*"))).error_result:
                raise self._failure_of(job)
        return BigQueryTable(self.client, job.destination.dataset_id, job.destination.table_id)

    def has_rows(self, live: bigquery.Table) -> bool:
        with self._explained(), suppress(exceptions.NotFound):
            if live.schema and next(iter(self._rows(live.schema, max_results=1)), None) is not None:
                return True
            return bool(live.streaming_buffer and list(self._queried(live, "1", " LIMIT 1").result(**_LIMITS)))
        return False

    def _job(self, job_id: str, location: str | None) -> Any:
        with suppress(exceptions.NotFound):
            return _finished(self.client.get_job(job_id, location=location, **_LIMITS))
        return None

    def loaded_by(self, series: str, location: str | None) -> Any:
        """The job with which `load` has succeeded under that name, if any. Waits for one that still runs."""
        with self._explained():
            jobs = itertools.takewhile(bool, (self._job(f"{series}_{n}", location) for n in itertools.count()))
            return next((job for job in jobs if not job.error_result), None)

    def version_after(self, job: Any, live: bigquery.Table) -> str:
        """The version that the job left. If something has changed the rows since, one that matches no state."""
        now = self.find()
        is_overtaken = now and job and now.modified and job.ended and now.modified > job.ended
        return (None if is_overtaken else version_of(now)) or creation_of(live)

    def load(self, path: Path, config: bigquery.LoadJobConfig, series: str, location: str | None) -> Any:
        def submit(job_id: str) -> Any:
            with path.open("rb") as file:
                # Without a size, the upload is resumable, and goes in pieces of 100 MB.
                return self.client.load_table_from_file(
                    file,
                    self.reference,
                    job_id=job_id,
                    location=location,
                    job_config=config,
                    timeout=(_SECONDS, _SECONDS_PER_UPLOAD),
                )

        return self._run(submit, series, location)

    def _run(self, submit: Callable[[str], Any], series: str, location: str | None) -> Any:
        """At most one job of a series succeeds: BigQuery takes an id once, and the next follows only a failure."""
        job_ids = (f"{series}_{n}" for n in itertools.count())

        def next_job() -> Any:
            while (earlier := self._job(job_id := next(job_ids), location)) and earlier.error_result:
                pass
            return earlier or self._start(submit, job_id, location)

        retry = retry_if_result(lambda job: (job.error_result or {}).get("reason") in _TRANSIENT_REASONS)
        with self._explained():
            if (job := _retrying(retry)(next_job)).error_result:
                raise self._failure_of(job)
        return job

    def _start(self, submit: Callable[[str], Any], job_id: str, location: str | None) -> Any:
        """The client does not repeat an upload that meets a rate limit."""
        try:
            for attempt in _retrying(retry_if_exception(_is_transient)):
                with attempt:
                    # Only the reply may have been lost. A retry then meets a conflict, even before the job can be seen.
                    earlier = attempt.retry_state.attempt_number > 1 and self._job(job_id, location)
                    return earlier or _finished(submit(job_id))
        except _FAILURES:
            if job := self._job(job_id, location):
                return job
            raise

    def _failure_of(self, job: Any) -> StorageError:
        said = dict.fromkeys(error.get("message", "") for error in [job.error_result, *(job.errors or ())][:3])
        return StorageError(f"BigQuery's job {job.job_id} failed for the table {self}: {'; '.join(said)[:800]}")


def _retrying(retry: Any) -> Retrying:
    """After the last attempt, the caller gets that attempt's own result or error."""
    stop, wait = stop_after_attempt(_ATTEMPTS), wait_exponential(_FIRST_PAUSE, exp_base=3)
    return Retrying(
        stop=stop, wait=wait, retry=retry, retry_error_callback=lambda last: cast(Any, last.outcome).result()
    )


def _is_transient(error: BaseException) -> bool:
    reasons = (each.get("reason") for each in getattr(error, "errors", ()) if isinstance(each, dict))
    return isinstance(error, _TRANSIENT_FAILURES) or any(reason in _TRANSIENT_REASONS for reason in reasons)


def _finished(job: Any) -> Any:
    """BigQuery ends a job itself after six hours. `result()` would mix up a failed job with a failure to ask."""
    while not job.done(**_LIMITS):
        time.sleep(1)
    return job


def creation_of(live: bigquery.Table) -> str:
    """As a version, it names the table and matches none of its states."""
    return live.created.isoformat() if live.created else "unknown"


def version_of(live: bigquery.Table | None) -> str | None:
    """Changes when the rows do. None while streamed rows are on their way, which leave no trace in it."""
    if live is None:
        return "absent"
    if live.streaming_buffer or not (live.created and live.modified):
        return None
    return f"{live.created.isoformat()} {live.modified.isoformat()} {live.num_rows}"
