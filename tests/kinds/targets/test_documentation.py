"""The pages themselves are tested in tests/documentation."""

import pytest

from loader.errors import FlowAssetsError
from tests.support import contents


def define(shop, generator):
    shop.define(f"""
        relations:
          stock:
            kind: file
            location: $data/stock
            schema: {{fields: [{{name: id, type: int}}]}}
            documentation: {{columns: [{{name: id, checks: [{{kind: notNull}}]}}]}}
          stock_raw: {{kind: empty, schema: {{fields: [{{name: line}}]}}}}
        targets:
          manual:
            kind: documentation
            collectors: {{kind: relations}}
            generators: {{kind: file, {generator}}}
    """)


def test_its_own_lists_replace_the_projects_and_without_their_collector_no_checks_run(shop):
    define(shop, "location: 'file:$data/site', template: text, excludeRelations: [.*_raw, sto]")
    shop.write("documentation.yml", "generators: {kind: file, location: $data/unused}")
    assert shop.build(phase="verify") == {"manual": "verified"}
    text = (shop.data / "site/project.txt").read_text()
    assert [line.split()[1] for line in text.splitlines() if line.startswith(("Relation", "Target"))] == ["stock"]
    assert "NOT_RUN id.notNull" in text
    assert [path.name for path in shop.data.iterdir()] == ["site"]


def test_a_values_relation_shows_its_columns(shop, caplog):
    define(shop, "location: $data/site, template: text")
    shop.define("relations: {rates: {kind: values, columns: {percentage: double}}}", "more")
    shop.build(phase="verify")
    assert "percentage" in (shop.data / "site/project.txt").read_text()
    assert "incomplete" not in caplog.text


@pytest.mark.parametrize(
    ("location", "reason"),
    [("${project.basedir}", "not generated documentation: model, project.yml"), ("s3://bucket/site", "s3://bucket")],
)
def test_a_folder_that_cannot_be_used_is_left_alone_and_the_target_passes_with_errors(shop, location, reason):
    define(shop, f"location: '{location}'")
    before, report = contents(shop.folder), shop.run(phase="verify")["manual"]
    assert (report.status.name, reason in report.reason) == ("WITH_ERRORS", True)
    assert contents(shop.folder) == before


def test_a_folder_of_templates_gives_html_with_a_warning_and_a_misspelt_template_is_refused(shop, caplog):
    define(shop, "location: $data/site, template: $data/ours")
    shop.build(phase="verify")
    assert (shop.data / "site/relation.stock.html").exists()
    assert "main.yml:13: a folder of templates is not supported" in caplog.text
    shop.edit("$data/ours", "htm")
    with pytest.raises(FlowAssetsError, match=r"main.yml:13: .*there is no template 'htm'"):
        shop.build(phase="verify")
