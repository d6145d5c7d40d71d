from contextlib import ExitStack

import pytest

from loader.errors import FlowAssetsError, Location
from loader.models import Origin
from loader.references import Ref


@pytest.fixture
def shop(shop):
    """With the mappings `people`, `cities` and the nested `orders`. `nobody` and `no_orders` have no row."""
    shop.define(
        """
        mappings:
          people:
            kind: sql
            sql: SELECT * FROM VALUES (1,'Oslo',30), (2,'Oslo',NULL), (3,'Rome',50), (4,NULL,20) t(id, city, age)
          cities:
            kind: sql
            sql: SELECT * FROM VALUES ('NO', 'Oslo'), ('PE', 'Lima'), ('??', NULL) t(country, city)
          nobody: {kind: filter, input: people, condition: id < 0}
          orders:
            kind: sql
            sql: |
              SELECT id, CAST(buyer AS struct<fullName:string, home:struct<city:string, zip:int>>) AS buyer,
                CAST(items AS array<struct<article:string, size:struct<n:int>>>) AS items, tags
              FROM VALUES
                (1, ('Ann', ('Oslo', 150)), array(('tea', struct(2)), ('jam', struct(1))), array('new', NULL)),
                (2, ('Bob', (NULL, 7)), array(), NULL),
                (3, NULL, NULL, array('old')) t(id, buyer, items, tags)
          no_orders: {kind: filter, input: orders, condition: id < 0}
        """,
        module="sources",
    )
    return shop


@pytest.fixture
def result(shop):
    """Gives a definition's `name type` list and its sorted rows. With the empty twin of its input, it has to give
    the same columns and no row."""

    def run(definition, output="main", lenient=False):
        empty = definition.replace("input: people", "input: nobody").replace("input: orders", "input: no_orders")
        shop.define(f"mappings:\n  m: {{{definition}}}\n  none: {{{empty}}}")
        types, rows = shop.table(f"m:{output}", lenient)
        if empty != definition:
            assert shop.table(f"none:{output}") == (types, [])
        return ", ".join(map(" ".join, types)), rows

    return run


@pytest.fixture
def refusal(shop):
    """Gives what is said against a definition, after its file, line and name."""

    def run(definition):
        shop.define(f"mappings:\n  m: {{{definition}}}")
        with pytest.raises(FlowAssetsError, match=r"main.yml:2: mapping 'm': ") as caught:
            shop.rows("m")
        return str(caught.value)

    return run


@pytest.fixture
def early_refusal(shop):
    """Like `refusal`, for a mistake that shows without Spark."""

    def run(definition):
        shop.define(f"mappings:\n  m: {{{definition}}}")
        with pytest.raises(FlowAssetsError, match=r"main.yml:2: mapping 'm': ") as caught:
            shop.load().scope().entity("mapping", "m").outputs()
        return caught.value.message

    return run


@pytest.fixture
def planned(shop):
    """Gives a mapping's DataFrame, under any overrides by category."""
    with ExitStack() as executions:

        def frame(name, **overrides):
            project = shop.load()
            origin = Origin(Location("test", 1), None, project.scope().with_definitions(overrides))
            return executions.enter_context(shop.runtime(project).execution()).frame(Ref("mapping", name, origin))

        yield frame
