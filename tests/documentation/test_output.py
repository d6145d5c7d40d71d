"""What generating does to the folder."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.documentation.output import MARKER, replace_files
from tests.support import contents


def visible(folder):
    return {name: text.decode() for name, text in contents(folder).items() if name != MARKER}


def test_replaces_flowmans_pages_and_its_own_and_keeps_what_was_put_beside_them(tmp_path):
    (tmp_path / "project.css").write_text("Flowman's")
    replace_files(tmp_path, {"index.html": "1", "old.html": "1"})
    (tmp_path / "CNAME").write_text("mine")
    replace_files(tmp_path, {"index.html": "2"})
    assert visible(tmp_path) == {"index.html": "2", "CNAME": "mine"}


@pytest.mark.parametrize(("is_site", "name"), [(False, "notes.md"), (False, "checks.html"), (True, "checks.html")])
def test_refuses_a_folder_of_other_files_and_never_overwrites_one(tmp_path, is_site, name):
    if is_site:
        replace_files(tmp_path, {"project.txt": "1"})
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(BuildError, match=f"not generated documentation: {name}"):
        replace_files(tmp_path, {"checks.html": "2"})
    assert contents(tmp_path) == before


def test_a_page_that_was_made_a_link_is_replaced_without_following_it(tmp_path):
    site, mine = tmp_path / "site", tmp_path / "mine"
    mine.write_text("mine")
    replace_files(site, {"index.html": "1"})
    (site / "index.html").unlink()
    (site / "index.html").symlink_to(mine)
    replace_files(site, {"index.html": "2"})
    assert (mine.read_text(), visible(site)) == ("mine", {"index.html": "2"})


def test_runs_at_once_leave_one_whole_site(tmp_path):
    sites = [{f"{run}.{page}.html": "" for page in range(30)} for run in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda files: replace_files(tmp_path, files), sites))
    assert visible(tmp_path) in sites
