import textwrap

import pytest

from flow_assets.core.assertions.base import verdicts

PEOPLE = """
mappings:
  people:
    kind: sql
    sql: SELECT * FROM VALUES (1, 'Oslo', 34), (2, 'Oslo', NULL), (3, NULL, 17), (4, NULL, 50) AS t(id, city, age)
  nobody: {kind: filter, input: people, condition: id < 0}
"""


@pytest.fixture
def judge(shop):
    """Runs one assertion, given as YAML. Gives what is wrong, or None."""

    def run(assertion):
        shop.define(PEOPLE, "people")
        head = "targets:\n  v:\n    kind: verify\n    assertions:\n      it:\n"
        shop.define(head + textwrap.indent(textwrap.dedent(assertion), " " * 8))
        project = shop.load()
        assertions = project.scope().entity("target", "v").assertions
        with shop.runtime(project).execution() as execution:
            (verdict,) = verdicts(assertions, execution, keep_going=False)
        if verdict.raised:
            raise verdict.raised
        return verdict.failure

    return run
