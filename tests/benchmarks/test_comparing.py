import duckdb
import pytest

from benchmarks.analytics.generate import generate
from benchmarks.processes import CaseError
from benchmarks.rows import require_same_rows

ROWS = "(1, 0.3e0, 1.50), (1, 0.3e0, 1.50), (2, NULL, 2.00)"


def write(folder, rows, table="sales/year=2013", where="true"):
    (folder / table).mkdir(parents=True)
    duckdb.sql(f"FROM (VALUES {rows}) t(id, share, amount) WHERE {where}").write_parquet(f"{folder}/{table}/a.parquet")
    return folder


def test_the_order_of_rows_the_last_bits_of_a_double_and_hidden_folders_may_differ(tmp_path):
    theirs = write(tmp_path / "theirs", "(2, NULL, 2.00), (1, 0.1e0 + 0.2e0, 1.50), (1, 0.3e0, 1.50)")
    write(theirs, ROWS, "sales/_staging")
    write(theirs, ROWS, ".state")
    require_same_rows(write(tmp_path / "ours", ROWS), theirs)


@pytest.mark.parametrize(
    ("rows", "table", "message"),
    [
        pytest.param("(1, 0.3e0, 1.50), (2, NULL, 2.00)", "sales/year=2013", "against None", id="a repeat less"),
        pytest.param(f"{ROWS}, (NULL, NULL, NULL)", "sales/year=2013", "None against", id="a row more"),
        pytest.param(ROWS.replace("2.00", "2.01"), "sales/year=2013", "2.01", id="a cent"),
        pytest.param(ROWS.replace("0.3e0", "0.3000001e0"), "sales/year=2013", "0.3000001", id="a double"),
        pytest.param(ROWS.replace("NULL", "0e0"), "sales/year=2013", "the row", id="zero for NULL"),
        pytest.param(ROWS.replace("2.00", "2.000"), "sales/year=2013", "the columns", id="a scale"),
        pytest.param(ROWS, "sales/year=2014", "2014", id="a partition"),
        pytest.param(ROWS, "returns/year=2013", "the tables", id="a table"),
    ],
)
def test_any_other_difference_fails_the_case(tmp_path, rows, table, message):
    with pytest.raises(CaseError, match=message):
        require_same_rows(write(tmp_path / "ours", ROWS), write(tmp_path / "theirs", rows, table))


def test_one_of_several_tables_may_be_empty(tmp_path):
    sides = [write(write(tmp_path / side, ROWS), ROWS, "rejects", where="false") for side in ("ours", "theirs")]
    require_same_rows(*sides)


def test_two_programs_that_wrote_nothing_do_not_agree(tmp_path):
    with pytest.raises(CaseError, match="the tables"):
        require_same_rows(tmp_path, tmp_path)
    with pytest.raises(CaseError, match="no rows"):
        require_same_rows(*(write(tmp_path / side, ROWS, where="false") for side in ("ours", "theirs")))


def test_the_seed_decides_the_rows_of_the_shop(tmp_path):
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        generate(tmp_path / name, rows=400, seed=seed)
    assert duckdb.sql(f"SELECT count(*) FROM '{tmp_path}/first/order_lines/*.parquet'").fetchall() == [(400,)]
    require_same_rows(tmp_path / "first", tmp_path / "again")
    with pytest.raises(CaseError, match="the row"):
        require_same_rows(tmp_path / "first", tmp_path / "other")
