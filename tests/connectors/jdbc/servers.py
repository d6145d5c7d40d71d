"""Debian's PostgreSQL and MariaDB on loopback, with TLS on offer, and in a time zone that is not UTC."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import sqlalchemy as db

from flow_assets.common.ports import answers
from tests.support import free_port, killed_at_end, wait_for

VENDORS = ("postgresql", "mariadb")
DRIVER_JARS = [Path("/usr/share/java", name) for name in ("postgresql.jar", "mariadb-java-client.jar")]
USER, PASSWORD = "builder", "s3cr3t p@ss/w:rd&#1"
# Neither server runs as root.
_AS_USER = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}


@dataclass
class Server:
    vendor: str
    port: int
    folder: Path
    words: list
    process: subprocess.Popen | None = field(default=None, init=False)

    @property
    def certificate(self):
        return self.folder / "cert.pem"

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.words, cwd=self.folder, stdout=log, stderr=log, **_AS_USER)
        wait_for(lambda: self.process.poll() is not None or self.is_up(), f"{self.vendor} to start")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def crash(self):
        """With no checkpoint, and no word to its clients."""
        self.process.send_signal(signal.SIGQUIT if self.vendor == "postgresql" else signal.SIGKILL)
        self.process.wait()

    def engine(self, database=None):
        """The administrator's."""
        driver, user, fallback = {
            "postgresql": ("postgresql+psycopg", "admin", "postgres"),
            "mariadb": ("mysql+pymysql", "root", None),
        }[self.vendor]
        url = db.URL.create(driver, user, "admin", "127.0.0.1", self.port, database or fallback)
        return db.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=db.NullPool)

    def run(self, *statements, database=None):
        """The rows of the last statement. Names go in double quotes."""
        with self.engine(database).connect().execution_options(no_parameters=True) as connection:
            if self.vendor == "mariadb":
                connection.exec_driver_sql("SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')")
            results = [connection.exec_driver_sql(statement) for statement in statements]
            return [tuple(row) for row in results[-1]] if results[-1].returns_rows else None

    def is_up(self):
        with suppress(db.exc.OperationalError):
            return self.run("SELECT 1")


@dataclass(frozen=True)
class Database:
    server: Server
    name: str

    @classmethod
    def create(cls, server):
        name = f"test_{uuid.uuid4().hex[:10]}"
        if server.vendor == "postgresql":
            server.run(f"CREATE DATABASE {name} OWNER {USER}")
        else:
            server.run(f"CREATE DATABASE {name} CHARACTER SET latin1", f"GRANT ALL ON {name}.* TO {USER}")
        return cls(server, name)

    @property
    def vendor(self):
        return self.server.vendor

    @property
    def url(self):
        return f"jdbc:{self.vendor}://127.0.0.1:{self.server.port}/{self.name}"

    def run(self, *statements):
        """As the owner of the database."""
        role = [f"SET ROLE {USER}"] if self.vendor == "postgresql" else []
        return self.server.run(*role, *statements, database=self.name)

    def inspect(self):
        return db.inspect(self.server.engine(self.name))

    def tables(self):
        """Without that of the manifests."""
        return sorted(set(self.inspect().get_table_names()) - {"flow_assets_manifests"})

    def connect(self, shop, name="db"):
        """Gives the project a connection."""
        shop.environment |= {f"{name}_url": self.url, f"{name}_password": PASSWORD}
        connection = f"{{url: '${name}_url', username: {USER}, password: '${name}_password'}}"
        shop.define(f"connections: {{{name}: {connection}}}", f"connection_{name}")
        return self


def _program(name, package):
    folders = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), "/usr/sbin", os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"run: sudo apt install {package}")


def _postgresql(folder, port, run):
    (folder / "password").write_text("admin")
    initdb = _program("initdb", "postgresql libpostgresql-jdbc-java")
    run(initdb, "-D", "data", "-U", "admin", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
    settings = ["fsync=off", "timezone=Asia/Kolkata", "ssl=on", "ssl_cert_file=../cert.pem", "ssl_key_file=../key.pem"]
    words = [Path(initdb).with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
    return [*words, *(f"--{setting}" for setting in settings)], f"CREATE USER {USER} PASSWORD '{PASSWORD}'"


def _mariadb(folder, port, run):
    common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
    run(_program("mariadb-install-db", "mariadb-server libmariadb-java"), *common, "--skip-test-db")
    (folder / "init.sql").write_text("GRANT ALL ON *.* TO root@'127.0.0.1' IDENTIFIED BY 'admin' WITH GRANT OPTION;\n")
    settings = [f"port={port}", "bind-address=127.0.0.1", f"socket={folder}/socket", f"init-file={folder}/init.sql"]
    settings += [f"ssl-cert={folder}/cert.pem", f"ssl-key={folder}/key.pem", "default-time-zone=+05:30"]
    settings += ["skip-name-resolve", "innodb-flush-log-at-trx-commit=0"]
    words = [_program("mariadbd", "mariadb-server"), *common, *(f"--{setting}" for setting in settings)]
    return words, f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}'"


@contextmanager
def running(vendor):
    # Not below pytest's folder, which no other user can enter.
    with tempfile.TemporaryDirectory(prefix=f"flow-assets-{vendor}-") as name:
        folder, port = Path(name), free_port()
        if _AS_USER:
            shutil.chown(folder, **_AS_USER)

        def run(*words):
            done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True, **_AS_USER)
            assert done.returncode == 0, done.stdout + done.stderr

        subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
        run(
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            "key.pem",
            "-out",
            "cert.pem",
            *subject,
        )
        words, create_user = {"postgresql": _postgresql, "mariadb": _mariadb}[vendor](folder, port, run)
        server = Server(vendor, port, folder, list(map(str, words)))
        try:
            server.start()
            server.run(create_user)
            yield server
        finally:
            server.crash()


@contextmanager
def pgbouncer(database, pool_size, ignoring="extra_float_digits"):
    """Gives the URL of the database behind PgBouncer in transaction pooling, which changes sessions when it can."""
    port, folder = free_port(), database.server.folder
    (folder / "users.txt").write_text(f'"{USER}" "{PASSWORD}"\n')
    settings = {
        "listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "scram-sha-256",
        "auth_file": "users.txt", "pool_mode": "transaction", "default_pool_size": pool_size, "server_round_robin": 1,
        "ignore_startup_parameters": ignoring, "query_wait_timeout": 20,
    }  # fmt: skip
    lines = ["[databases]", f"* = host=127.0.0.1 port={database.server.port}", "[pgbouncer]"]
    (folder / "pgbouncer.ini").write_text("\n".join([*lines, *(f"{key} = {value}" for key, value in settings.items())]))
    words = [_program("pgbouncer", "pgbouncer"), "-q", "pgbouncer.ini"]
    with killed_at_end(subprocess.Popen(words, cwd=folder, **_AS_USER), lambda: answers(port), "PgBouncer"):
        yield f"jdbc:postgresql://127.0.0.1:{port}/{database.name}"
