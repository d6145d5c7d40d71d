"""A real SFTP server on loopback, confined to one folder."""

import asyncio
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import asyncssh

USER, PASSWORD, PASSPHRASE = "exporter", "correct-horse-1", "battery-staple-2"


@dataclass
class SftpServer:
    root: Path
    key_file: Path
    """Encrypted with `PASSPHRASE`."""
    known_hosts: Path
    port: int = 0
    rsa_key: str = ""
    """A second host key, which `known_hosts` lacks."""
    logins: int = 0
    has_posix_rename: bool = True
    written: list[str] = field(default_factory=list)
    """The paths that were opened for writing."""


@contextmanager
def running_sftp(folder):
    server = SftpServer(folder / "root", folder / "key", folder / "known_hosts")
    server.root.mkdir(parents=True)
    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    rsa_key = asyncssh.generate_private_key("ssh-rsa")
    server.rsa_key = rsa_key.export_public_key().decode().strip()
    user_key.write_private_key(server.key_file, passphrase=PASSPHRASE, rounds=1, ignore_few_rounds=True)

    class Logins(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            server.logins += 1
            return (username, password) == (USER, PASSWORD)

    class Files(asyncssh.SFTPServer):
        def __init__(self, channel):
            super().__init__(channel, chroot=bytes(server.root))

        def open(self, path, flags, attributes):
            server.written.append(path.decode())
            return super().open(path, flags, attributes)

        def posix_rename(self, old, new):
            if not server.has_posix_rename:
                raise asyncssh.SFTPOpUnsupported("no such extension")
            return super().posix_rename(old, new)

    async def listen():
        allowed = asyncssh.import_authorized_keys(user_key.export_public_key().decode())
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Logins,
            server_host_keys=[host_key, rsa_key],
            authorized_client_keys=allowed,
            sftp_factory=Files,
            gss_host=None,
            config=None,
        )

    async def close():
        listener.close()
        await listener.wait_closed()

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(listen())
    server.port = listener.get_port()
    server.known_hosts.write_text(f"[127.0.0.1]:{server.port} {host_key.export_public_key().decode()}")
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
