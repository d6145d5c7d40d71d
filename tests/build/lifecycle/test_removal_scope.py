"""A removal that reaches past the partition that it names has to be confirmed."""

import os
import pty
import subprocess

import pytest

from tests.cli.scripts import answers
from tests.support import FLOW_ASSETS, contents


@pytest.fixture
def filled(sales):
    for folder in ("sales/year=2020", "sales/year=2021", "shops"):
        sales.put(f"{folder}/part-00000.parquet", ""), sales.put(f"{folder}/_SUCCESS", "")
    return sales


def test_without_a_terminal_it_lists_and_refuses(filled):
    before, data = contents(filled.data), filled.data
    said = answers(
        filled.options(), "job destroy year=2020\njob truncate year=2020\ntarget destroy sales\njob destroy --dry-run"
    )
    destroy, truncate, alone, rehearsed = said.values()
    assert all("--yes" in answer for answer in said.values())
    assert (f"{data}/sales/year=2021" in destroy, f"{data}/shops" in destroy, "year=2020" in destroy) == (
        True,
        True,
        False,
    )
    assert (f"{data}/sales" in truncate, f"{data}/shops" in truncate) == (False, True)
    assert f"{data}/sales/year=2021" in alone
    assert all(f"{data}/{place}\n" in rehearsed for place in ("sales/year=2020", "sales/year=2021", "shops"))
    assert contents(filled.data) == before


def test_what_the_command_names_needs_no_yes_and_one_refusal_stops_all(filled):
    theirs = filled.put("sales/year=2020/notes.txt", "kept")
    refused = filled.command("job", "destroy", "--yes")
    assert (refused.returncode, "notes.txt" in refused.stderr, (filled.data / "shops").exists()) == (3, True, True)
    theirs.unlink()
    answers(filled.options(), "target truncate shops\ntarget destroy sales year:start=2020 year:end=2022")
    assert {name.split("/")[0] for name in contents(filled.data)} == {"raw"}


@pytest.mark.parametrize(("answer", "code", "left"), [("n", 3, ["raw", "sales", "shops"]), ("y", 0, ["raw"])])
def test_a_terminal_is_asked(filled, answer, code, left):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    result = subprocess.run([*FLOW_ASSETS, *filled.options(), "job", "destroy"], stdin=terminal, capture_output=True)
    os.close(keyboard), os.close(terminal)
    assert (result.returncode, b"[y/N]" in result.stderr, sorted(os.listdir(filled.data))) == (code, True, left)
