import pytest


@pytest.fixture
def shop(shop):
    """With the mappings `people`, `cities` and `nobody`, which has the columns of `people` and no row."""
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
        """,
        module="sources",
    )
    return shop
