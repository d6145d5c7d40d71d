from __future__ import annotations

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from flow_assets.common.errors import StorageError
from flow_assets.connectors.transfer.known_hosts import KnownKeys
from loader.entities import Connection
from loader.errors import ProjectError
from loader.models import Mark
from loader.references import ProjectFile

if TYPE_CHECKING:
    from paramiko import PKey, SFTPClient, SSHClient

_TIMEOUT_SECONDS = 60
_USERS_KNOWN_HOSTS = "~/.ssh/known_hosts"
# Paramiko logs a trace for each failure that it also raises.
logging.getLogger("paramiko").propagate = False
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def require_paramiko() -> None:
    if find_spec("paramiko") is None:
        raise ProjectError("SFTP needs the package paramiko", hint="Run: pip install 'flow-assets[sftp]'")


class SshConnection(Connection):
    """An SFTP server. Its host key has to be known. Only the password and the key that are given here are tried.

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
    """The login name. By default, it is the local user's."""
    password: Annotated[str | None, Mark.COSMETIC] = None
    key_file: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """A private key, in OpenSSH's or PEM format."""
    key_password: Annotated[str | None, Mark.COSMETIC] = None
    """The passphrase of `keyFile`."""
    known_hosts: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """A file in OpenSSH's format that has to hold the server's key. By default `~/.ssh/known_hosts`."""

    def url(self, path: str) -> str:
        return f"sftp://{self.host}:{self.port}{'' if path.startswith('/') else '/~/'}{path}"

    @contextmanager
    def sftp(self, uri: str) -> Iterator[SFTPClient]:
        """Open an SFTP session. A failure within the block is reported as a failure to write `uri`."""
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
        path = self._existing(self.known_hosts) if self.known_hosts else os.path.expanduser(_USERS_KNOWN_HOSTS)
        known, check = self._known_keys(path), self._check_host_key

        class Policy(paramiko.MissingHostKeyPolicy):
            # The client is given no keys, so it asks here about each server, before it logs in.
            def missing_host_key(self, client: SSHClient, hostname: str, key: PKey) -> None:
                check(key, known, path)

        def transport(*arguments: Any, **options: Any) -> paramiko.Transport:
            # A server has keys of several types, and the file may hold only one of them.
            offer = (made := paramiko.Transport(*arguments, **options)).get_security_options()
            offer.key_types = sorted(offer.key_types, key=known.can_verify, reverse=True)
            return made

        client.set_missing_host_key_policy(Policy)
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
                transport_factory=transport,
            )
        except paramiko.AuthenticationException as error:
            hint = f"Check 'username', and 'password' or 'keyFile', of {self.label}."
            raise StorageError(f"{server} refused the login", hint=hint) from error
        except (OSError, EOFError, paramiko.SSHException) as error:
            raise StorageError(f"cannot connect to {server}: {_problem(error)}") from error

    def _known_keys(self, path: str) -> KnownKeys:
        try:
            return KnownKeys.parse(Path(path).read_text(errors="replace"), self.host, self.port)
        except FileNotFoundError:
            return KnownKeys()
        except OSError as error:
            raise StorageError(f"cannot read {path}: {_problem(error)}") from error

    def _check_host_key(self, key: PKey, known: KnownKeys, path: str) -> None:
        shown = f"the host key of {self.host}:{self.port} ({key.get_name()} {key.fingerprint})"
        if key.get_base64() in known.revoked:
            raise StorageError(f"{shown} is revoked in {path}", hint="Ask the server's owner for a new key.")
        if key.get_base64() not in known.trusted:
            place = f"'knownHosts', {path}" if self.known_hosts else path
            problem = f"is not the one in {place}" if known.trusted else f"is not in {place}"
            scan = f"ssh-keyscan -p {self.port} {shlex.quote(self.host)} >> {shlex.quote(path)}"
            hint = f"If the server's owner confirms that fingerprint, add the key: {scan}"
            raise StorageError(f"{shown} {problem}", hint=hint)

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
