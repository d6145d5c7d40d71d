import re

from click.testing import CliRunner

from flow_assets.cli.reference import reference
from flow_assets.documentation.reference.pages import reference_pages
from flow_assets.kinds.registry import known_kinds
from tests.support import ROOT, contents

FOLDER = ROOT / "docs/reference"


def test_the_committed_pages_are_current():
    committed = {name: text.decode() for name, text in contents(FOLDER).items()}
    wanted = reference_pages(known_kinds())
    stale = sorted(name for name in committed | wanted if committed.get(name) != wanted.get(name))
    assert stale == [], "run `make reference`"


def test_empty_records_show_no_default():
    assert re.search(r"(?m)^\| `records` \|[^|]+\|  \|", reference_pages(known_kinds())["mappings/values.md"])


def test_the_command_lists_kinds_and_prints_a_page_without_the_keys_that_all_share():
    def shown(*words):
        return CliRunner().invoke(reference, words).output

    assert "\nschema check: expression, foreignKey" in shown()
    assert "notNull: The column holds no NULL.\n" in shown("column", "check")
    page = shown("mapping", "filter")
    assert re.findall(r"(?m)^\| (\S*`\S*) ", page) == ["**`input`**", "**`condition`**"]
    assert "`cache`" in page
