"""What an engine and its users know of each other: files and locks in the state folder."""

from __future__ import annotations

import os
import secrets
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from flow_assets.common.file_locks import held_file, is_held, locked
from flow_assets.common.lock_waits import DEFAULT_TIMEOUT
from flow_assets.common.ports import answers, free_port
from flow_assets.common.state_folder import keeping_state, prepare_state_folder
from loader.secrets import remember

WATCHING = ".watching"
"""The suffix of a lease that only keeps the engine from idling out."""


class EngineRecord(BaseModel, frozen=True):
    """Describes a running engine. It is removed when the engine stops, and left behind if it dies."""

    version: Literal[1] = 1
    port: int
    token: str
    started: float
    idle_seconds: float
    """How long the engine stays up without a client. With 0 it ends with its last client."""
    makeup: dict[str, str]
    """A digest of each thing that it was started with."""

    @classmethod
    def new(cls, idle_seconds: float) -> Self:
        token = secrets.token_hex(24)
        return cls(port=free_port(), token=token, started=time.time(), idle_seconds=idle_seconds, makeup={})


class ClientLease:
    """A client's lock on the engine, named after its Spark session. It is released when the client dies."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self.session = str(uuid.uuid4())
        self._file = held_file(folder / f"{self.session}{suffix}")

    def close(self) -> None:
        self._file.close()


class EngineFolder:
    def __init__(self, state: Path, timeout: timedelta = DEFAULT_TIMEOUT) -> None:
        self.state, self.path, self._timeout = state, state / "engine", timeout
        self.log = self.path / "engine.log"
        self._record, self._pid_file, self._leases = (
            self.path / name for name in ("engine.json", "keeper.pid", "seats")
        )

    def prepare(self) -> None:
        with keeping_state(self.state):
            prepare_state_folder(self.state)
            self.path.mkdir(0o700, exist_ok=True)
            self._leases.mkdir(exist_ok=True)

    def controlled(self, *, wait: bool = True) -> AbstractContextManager[bool]:
        """Takes the control lock, which is needed to start, stop or join an engine."""
        return locked(self.path / "control.lock", self._timeout, wait=wait)

    def record(self) -> EngineRecord | None:
        with suppress(OSError, ValidationError):
            record = EngineRecord.model_validate_json(self._record.read_bytes())
            remember(record.token)
            return record
        return None

    def write(self, record: EngineRecord) -> None:
        draft = self._record.with_suffix(".draft")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(record.model_dump_json())
        draft.replace(self._record)

    def forget(self) -> None:
        self._record.unlink(missing_ok=True)

    @contextmanager
    def supervising(self) -> Iterator[None]:
        """Marks this process as the supervisor."""
        with locked(self._pid_file):
            self._pid_file.write_text(str(os.getpid()))
            yield

    def supervisor_pid(self) -> int | None:
        """Returns the supervisor's process id while it lives."""
        with suppress(OSError, ValueError):
            return int(self._pid_file.read_text()) if is_held(self._pid_file) else None
        return None

    def running(self) -> EngineRecord | None:
        """The record, if its engine is up."""
        return record if (record := self.record()) and self.supervisor_pid() and answers(record.port) else None

    def take_lease(self, suffix: str = "") -> ClientLease:
        self.prepare()
        with keeping_state(self.state):
            return ClientLease(self._leases, suffix)

    def leases(self, *, taken: bool) -> list[Path]:
        """Lists the lease files of live clients, or with `taken=False` those of ended ones."""
        return [file for file in self._leases.glob("[!.]*") if is_held(file) == taken]
