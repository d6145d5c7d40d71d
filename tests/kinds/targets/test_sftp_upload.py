import base64
import hmac
import sys

import asyncssh
import pytest

from loader.errors import FlowAssetsError
from tests.sftp import PASSPHRASE, PASSWORD, USER, running_sftp
from tests.support import contents


@pytest.fixture
def users_hosts(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home/.ssh").mkdir(parents=True)
    return tmp_path / "home/.ssh/known_hosts"


@pytest.fixture
def server(tmp_path, users_hosts):
    with running_sftp(tmp_path / "sftp") as running:
        users_hosts.write_text(running.known_hosts.read_text())
        yield running


@pytest.fixture
def upload(shop, server):
    def define(fields="source: $data/a.csv, target: /in/box/a.csv", login=f"password: {PASSWORD}"):
        shop.define(f"""
            connections:
              partner: {{kind: sftp, host: 127.0.0.1, port: {server.port}, username: {USER}, {login}}}
            targets:
              up: {{kind: sftpUpload, connection: partner, {fields}}}
        """)

    shop.put("a.csv", "1\n")
    return define


def test_uploads_under_a_hidden_name_and_again_only_after_a_change(shop, server, upload):
    upload()
    assert [shop.build(phase="create")["up"] for _ in range(2)] == ["created", "skipped"]
    assert (server.root / "in/box").is_dir()
    assert [shop.build()["up"] for _ in range(2)] == ["built", "skipped"]
    assert server.written == ["/in/box/.a.csv.part"]
    shop.put("a.csv", "22\n")
    assert shop.build() == {"up": "built"}
    (server.root / "in/box/a.csv").write_bytes(b"")
    assert shop.build() == {"up": "built"}
    assert contents(server.root) == {"in/box/a.csv": b"22\n"}


def test_replaces_a_file_on_a_server_whose_rename_does_not(shop, server, upload):
    server.has_posix_rename = False
    upload()
    shop.build()
    shop.put("a.csv", "22\n")
    shop.build()
    assert contents(server.root) == {"in/box/a.csv": b"22\n"}


def test_a_folder_replaces_its_own_earlier_files_and_no_others(shop, server, upload):
    upload("source: $data/out, target: inbox")
    old = shop.put("out/old.csv", "1")
    shop.put("out/_staging/x", "no")
    shop.build()
    (server.root / "inbox/theirs").write_text("kept")
    assert shop.build() == {"up": "skipped"}
    old.unlink()
    shop.put("out/year=1/new.csv", "2")
    shop.build()
    assert contents(server.root) == {"inbox/theirs": b"kept", "inbox/year=1/new.csv": b"2"}


def test_merges(shop, server, upload):
    upload("source: $data/out, target: /all.csv, merge: true, delimiter: ';'")
    for name, content in {"b": "2", "a": "1" * 100_000, "_SUCCESS": ""}.items():
        shop.put(f"out/{name}", content)
    shop.build()
    assert contents(server.root) == {"all.csv": b"1" * 100_000 + b";2;"}


def test_without_overwrite_an_existing_file_stays(shop, server, upload):
    upload("source: $data/a.csv, target: /a.csv, overwrite: false")
    (server.root / "a.csv").write_text("theirs")
    assert shop.build() == {"up": "skipped"}
    with pytest.raises(FlowAssetsError, match="'overwrite' is false"):
        shop.build(force=True)
    assert contents(server.root) == {"a.csv": b"theirs"}


def test_a_missing_source_is_skipped_with_a_warning(shop, server, upload, caplog):
    upload("source: $data/absent, target: /a.csv")
    assert shop.build() == {"up": "skipped"}
    assert "nothing is uploaded" in caplog.text


def test_logs_in_with_an_encrypted_key_to_a_known_host(shop, server, upload):
    upload(login=f"keyFile: {server.key_file}, keyPassword: {PASSPHRASE}, knownHosts: {server.known_hosts}")
    assert shop.build() == {"up": "built"}


@pytest.mark.parametrize(
    ("login", "message"),
    [
        ("password: wrong-password", "refused the login"),
        ("keyFile: {key}, keyPassword: wrong-password", "check 'keyPassword'"),
        ("keyFile: {key}", "check 'keyPassword'"),
        ("keyFile: $data/absent", "there is no file"),
        ("password: {password}, knownHosts: $data/empty", "is not in 'knownHosts'"),
        ("password: {password}, knownHosts: $data/other", "is not the one in 'knownHosts'"),
    ],
)
def test_a_refused_connection_is_explained(shop, server, upload, login, message):
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    shop.put("other", f"[127.0.0.1]:{server.port} {other}")
    shop.put("empty", "")
    upload(login=login.format(key=server.key_file, password=PASSWORD))
    with pytest.raises(FlowAssetsError, match=message) as raised:
        shop.build()
    assert "wrong-password" not in str(raised.value)
    assert server.written == []


def hashed(name):
    salt = b"s" * 20
    return "|1|" + "|".join(
        base64.b64encode(part).decode() for part in (salt, hmac.digest(salt, name.encode(), "sha1"))
    )


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        ("{hashed} {key}", None),
        ("other,[127.0.0.?]:* {key}", None),
        ("{name} {rsa}", None),
        ("# note\n@cert-authority *.example {other}\n|1|cut\nx y z\n{name} {other}\n{name} {key}", None),
        (None, r"(?s)SHA256:.* is not in .*home/.ssh/known_hosts.*ssh-keyscan -p \d+ 127.0.0.1 >> "),
        ("127.0.0.1 {key}", "is not in"),
        ("*,!{name} {key}", "is not in"),
        ("{hashed} {other}", "is not the one in"),
        ("{name} {key}\n@revoked * {key}", "is revoked"),
    ],
)
def test_the_host_key_has_to_be_in_the_users_file(shop, server, upload, users_hosts, lines, refusal):
    name, _, key = server.known_hosts.read_text().strip().partition(" ")
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode().strip()
    users_hosts.unlink()
    if lines:
        users_hosts.write_text(lines.format(name=name, hashed=hashed(name), key=key, other=other, rsa=server.rsa_key))
    upload()
    if refusal:
        with pytest.raises(FlowAssetsError, match=refusal):
            shop.build()
        assert server.logins == 0
    else:
        assert shop.build() == {"up": "built"}


def test_a_missing_extra_gives_the_install_command(shop, upload, monkeypatch):
    upload()
    monkeypatch.setitem(sys.modules, "paramiko", None)
    with pytest.raises(FlowAssetsError, match=r"pip install 'flow-assets\[sftp\]'"):
        shop.build()


@pytest.mark.parametrize("connection", ["{url: 'jdbc:h2:mem:a'}", "{kind: impala, host: localhost, port: 21050}"])
def test_needs_an_ssh_connection(shop, connection):
    shop.define(f"targets: {{up: {{kind: sftpUpload, connection: {connection}, source: $data/a, target: a}}}}")
    with pytest.raises(FlowAssetsError, match=r"is of kind '(jdbc|impala)'"):
        shop.plan()
