from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal

from flow_assets.errors import StorageError
from loader.entities import Connection
from loader.errors import ProjectError
from loader.models import Mark
from loader.references import ProjectFile

if TYPE_CHECKING:
    from paramiko import PKey, SFTPClient, SSHClient

_TIMEOUT_SECONDS = 60
# Paramiko logs a trace for each failure that it also raises.
logging.getLogger("paramiko").propagate = False
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def require_paramiko() -> None:
    if find_spec("paramiko") is None:
        raise ProjectError("SFTP needs the package paramiko", hint="Run: pip install 'flow-assets[sftp]'")


class SshConnection(Connection):
    """An SFTP server. Only the password and the key that are given here are tried, never an agent or `~/.ssh`.

    ```yaml
    kind: ssh
    host: localhost
    username: exporter
    keyFile: $basedir/id_ed25519
    knownHosts: $basedir/known_hosts
    ```
    """

    kind: Literal["ssh", "sftp"]
    host: str
    port: int = 22
    username: str | None = None
    """By default, the local user's name."""
    password: Annotated[str | None, Mark.COSMETIC] = None
    key_file: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """A private key, in OpenSSH's or PEM format."""
    key_password: Annotated[str | None, Mark.COSMETIC] = None
    """The passphrase of `keyFile`."""
    known_hosts: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """A file in OpenSSH's format that has to hold the server's key. Without it, any server is trusted."""

    def url(self, path: str) -> str:
        return f"sftp://{self.host}:{self.port}{'' if path.startswith('/') else '/~/'}{path}"

    @contextmanager
    def sftp(self, uri: str) -> Iterator[SFTPClient]:
        """Failures within the block are reported as those of writing to `uri`."""
        require_paramiko()
        import paramiko

        with paramiko.SSHClient() as client:
            try:
                self._connect(client)
                session = client.open_sftp()
                if channel := session.get_channel():
                    channel.settimeout(_TIMEOUT_SECONDS)
                yield session
            except (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError) as error:
                raise StorageError(f"cannot write to {uri}: {_problem(error)}") from error

    def _connect(self, client: SSHClient) -> None:
        import paramiko

        if not (self.password or self.key_file):
            raise self.error("the connection needs 'password' or 'keyFile'")
        if self.known_hosts:
            client.load_system_host_keys(self._existing(self.known_hosts))
        else:
            client.set_missing_host_key_policy(paramiko.MissingHostKeyPolicy)
        server = f"{self.host}:{self.port}"
        try:
            client.connect(
                self.host,
                self.port,
                self.username,
                self.password,
                self._key(),
                timeout=_TIMEOUT_SECONDS,
                allow_agent=False,
                look_for_keys=False,
            )
        except paramiko.BadHostKeyException as error:
            hint = "If the server has a new key, put that into the file."
            raise StorageError(f"the host key of {server} is not the one in 'knownHosts'", hint=hint) from error
        except paramiko.AuthenticationException as error:
            hint = f"Check 'username', and 'password' or 'keyFile', of {self.label}."
            raise StorageError(f"{server} refused the login", hint=hint) from error
        except (OSError, EOFError, paramiko.SSHException) as error:
            raise StorageError(f"cannot connect to {server}: {_problem(error)}") from error

    def _key(self) -> PKey | None:
        import paramiko

        if self.key_file is None:
            return None
        path = self._existing(self.key_file)
        for key_type in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
            try:
                return key_type.from_private_key_file(path, self.key_password)
            except (paramiko.SSHException, ValueError):
                continue
        raise self.error(
            f"'{self.key_file.text}' is no private key that can be read", "If it is encrypted, check 'keyPassword'."
        )

    def _existing(self, file: ProjectFile) -> str:
        path = os.path.expanduser(file.text) if file.text.startswith("~") else str(file.path)
        if not os.path.isfile(path):
            raise file.origin.error(f"there is no file '{file.text}'")
        return path


def _problem(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "the connection was lost"
