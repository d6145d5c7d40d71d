import gzip

import pytest

from loader.errors import FlowAssetsError
from tests.kinds.targets.people import with_people
from tests.support import contents

EXPORT = """
    targets:
      export:
        kind: file
        mapping: people
        location: $data/export
        parallelism: 1
        options: {header: true, compression: gzip, quote: "'", escape: "#"}
"""


def test_a_gzipped_csv_export_with_its_own_quote_and_escape_through_every_phase(shop):
    with_people(shop, EXPORT)
    folder = shop.data / "export"
    shop.build(phase="create")
    assert folder.is_dir()
    assert [shop.build()["export"] for _ in range(2)] == ["built", "skipped"]
    [part] = folder.glob("*.csv.gz")
    assert gzip.decompress(part.read_bytes()).decode() == "id,name\n1,'O#'Hara, Zoë'\n2,\n"
    assert shop.build(phase="verify") == {"export": "verified"}
    shop.build(phase="truncate")
    assert folder.is_dir()
    assert contents(folder) == {}
    with pytest.raises(FlowAssetsError, match="nothing is published"):
        shop.build(phase="verify")
    shop.build(phase="destroy")
    assert not folder.exists()


def test_no_rows_are_a_finished_output(shop):
    with_people(shop, "targets: {export: {kind: file, mapping: nobody, location: $data/export, format: parquet}}")
    assert shop.run()["export"].rows == 0
    assert (shop.data / "export/_SUCCESS").exists()
    assert shop.build() == {"export": "skipped"}


def test_an_unknown_format_is_refused_with_its_line(shop):
    with_people(shop, "targets: {export: {kind: file, mapping: people, location: $data/export, format: parket}}")
    with pytest.raises(FlowAssetsError, match=r"(?s)main.yml:1.*'parket' is not supported"):
        shop.plan()
