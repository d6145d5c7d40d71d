"""The product as a new user installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from tests.support import ROOT, program


def run(*words, cwd, **environment):
    result = subprocess.run(
        list(map(str, words)), cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "dist", ROOT, cwd=tmp_path)
    return next((tmp_path / "dist").glob("*.whl"))


def git_url(tmp_path):
    git, clone = program("git", "sudo apt install git"), tmp_path / "repository"
    shutil.copytree(
        ROOT, clone, ignore=shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache", ".flow-assets", "data")
    )
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "."],
    ):
        run(git, *words, cwd=clone)
    return f"git+{clone.as_uri()}"


def test_the_wheel_holds_the_templates_the_starter_project_and_all_other_files_of_the_packages(tmp_path):
    files = (path for package in ("flow_assets", "loader") for path in (ROOT / package).rglob("*") if path.is_file())
    wanted = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert {"flow_assets/documentation/templates/page.html", "flow_assets/cli/starter/input/orders.csv"} <= wanted
    with zipfile.ZipFile(wheel(tmp_path)) as archive:
        assert wanted - set(archive.namelist()) == set()


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(source, tmp_path, connect_url):
    home = tmp_path / "venv"
    venv.create(home)
    packages = next(home.glob("lib/python*/site-packages"))
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", source(tmp_path)]
    # The dependencies are borrowed. The checkout is not, since a .pth file does not load those of another folder.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(home / "bin/python", "-m", "pip", *install, cwd=tmp_path)
    assert run(home / "bin/python", "-c", "import loader; print(loader.__file__)", cwd=tmp_path).startswith(
        str(packages)
    )

    shown = run(home / "bin/flow-assets", "demo", cwd=tmp_path, SPARK_REMOTE=connect_url)
    assert "from generated data" in shown
    assert "\nUS " in shown
    assert (tmp_path / "flow-assets-demo/data/output/aggregates/year=2013/_SUCCESS").exists()
