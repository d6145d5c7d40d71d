import sys

import pytest

from loader.errors import ProjectError


def name_in(shop, text):
    shop.define(f"mappings:\n  m: {{kind: python, input: m, function: '{text}'}}")
    return shop.load().scope().entity("mapping", "m").function


FILES = {
    "code/beside.py": "A = 1",
    "code/relative.py": "B = 1",
    "top.py": "import lib.deep\nC = lib.deep.C",
    "lib/__init__.py": "from . import inner",
    "lib/inner.py": "D = 1",
    "lib/deep.py": "C = 1",
    "plain/folder.py": "E = 1",
    "by_name.py": "F = 1",
    "code/own.v2.py": """
        import json, beside
        from .relative import B
        from plain.folder import *
        from project.by_name import F

        def f():
            import top, lib
            return json.dumps(beside.A + B + top.C + lib.inner.D + E + F)
    """,
}


def test_all_that_it_imports_from_the_project_is_fingerprinted_and_loaded_afresh(shop):
    for path, text in (FILES | {"__init__.py": "raise ValueError", "unused.py": "", "json/data.txt": ""}).items():
        shop.write(path, text)
    name = name_in(shop, "code/own.v2.py:f")
    assert {file.label for file in name.code.files.values()} == set(FILES)
    assert name.load()() == "6"
    shop.write("lib/deep.py", "C = 2")
    changed = name_in(shop, "code/own.v2.py:f")
    assert changed.fingerprint() != name.fingerprint()
    assert (changed.load()(), name.load()()) == ("7", "6")
    assert not {"beside", "top", "lib"} & set(sys.modules)


def test_the_fingerprint_does_not_hang_on_the_folder(shop):
    shop.write("lib/own.py", "import other\ndef f(): pass")
    shop.write("other.py", "")
    before = name_in(shop, "lib.own:f").fingerprint()
    shop.folder = shop.folder.rename(shop.folder.with_name("moved"))
    assert name_in(shop, "lib.own:f").fingerprint() == before


def test_an_installed_module_is_found_without_running_its_package(shop, tmp_path, monkeypatch):
    (package := tmp_path / "site/installed_package").mkdir(parents=True)
    (package / "__init__.py").write_text("raise ValueError('ran')")
    (package / "part.py").write_text("def f(): pass")
    monkeypatch.syspath_prepend(package.parent)
    before = name_in(shop, "installed_package.part:f").fingerprint()
    (package / "part.py").write_text("def f(): return 1")
    name = name_in(shop, "installed_package.part:f")
    assert name.fingerprint() != before
    with pytest.raises(ProjectError, match=r"cannot import installed_package.part: ValueError: ran"):
        name.load()
    assert name_in(shop, "posixpath:basename").load()("a/b") == "b"
