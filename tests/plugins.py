"""Installs the example of a page of the docs, as pip would leave it."""

import re
import sys
from contextlib import contextmanager

import pytest

from flow_assets.core.user_code.installed import plugin_entries
from flow_assets.kinds.registry import known_kinds
from tests.support import ROOT

EXTENDING = (ROOT / "docs/guides/write-a-plugin.md").read_text()
CONNECTOR_GUIDE = (ROOT / "docs/guides/write-a-connector.md").read_text()


@contextmanager
def _installed(page, name, folder, monkeypatch):
    packages = folder / "site-packages"
    (about := packages / "acme-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(f"[flow_assets.kinds]\nacme = {name}\n")
    (module := packages / f"{name}.py").write_text(re.search(r"````python\n(.*?)````", page, re.DOTALL)[1])
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=":")
    plugin_entries.cache_clear()
    known_kinds.cache_clear()
    yield module
    plugin_entries.cache_clear()
    known_kinds.cache_clear()
    sys.modules.pop(name, None)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The module of the plug-in with a mapping and a check."""
    with _installed(EXTENDING, "acme_kinds", tmp_path, monkeypatch) as module:
        yield module


@pytest.fixture
def connector(tmp_path, monkeypatch):
    """The module of the plug-in with the relation kind `arrow`."""
    with _installed(CONNECTOR_GUIDE, "acme_arrow", tmp_path, monkeypatch) as module:
        yield module
