"""A database of its own in the metastore of the tests' Spark."""

import uuid
from dataclasses import dataclass

import pytest

from tests.support import Workshop, in_order


@dataclass
class Hive:
    shop: Workshop
    spark: object
    database: str

    def sql(self, text):
        """As another tool would ask. `$db` is the database."""
        self.spark.catalog.clearCache()
        return in_order(self.spark.sql(text.replace("$db", self.database)).collect())

    def rows(self, table):
        self.sql(f"REFRESH TABLE $db.{table}")
        return self.sql(f"SELECT * FROM $db.{table}")

    def tables(self):
        return [row[1] for row in self.sql("SHOW TABLES IN $db") if not row[2]]

    def partitions(self, table):
        return [row[0] for row in self.sql(f"SHOW PARTITIONS $db.{table}")]

    def columns(self, table):
        return [tuple(row) for row in self.spark.sql(f"DESCRIBE {self.database}.{table}").collect()]

    def ddl(self, relation):
        project = self.shop.load()
        with self.shop.runtime(project).execution() as execution:
            return project.scope().entity("relation", relation).pending_ddl(execution)


@pytest.fixture
def hive(shop, spark):
    """The project knows the database as `$db`. Its folder is `$data/db`."""
    shop.environment["db"] = name = f"db_{uuid.uuid4().hex[:8]}"
    spark.sql(f"CREATE DATABASE {name} LOCATION 'file://{shop.data}/db'").collect()
    return Hive(shop, spark, name)
