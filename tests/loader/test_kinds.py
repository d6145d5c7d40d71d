"""The modules of kinds are imported only when a project names them."""

import pytest

from flow_assets.kinds import registry
from loader.kinds import Kinds
from tests.history.recorded import COPYING

ALL = Kinds(registry._modules([]))


@pytest.mark.parametrize("category", ALL.categories())
def test_every_spelling_is_found_on_demand(category):
    for spelling, model in ALL.of(category).items():
        assert Kinds(on_demand=registry._own_module_names()).find(category, spelling) is model
        if getattr(model, "needs_hive", False):
            assert model in Kinds(on_demand=registry._own_module_names()).named(spelling)


def test_a_plan_imports_no_connector_that_the_project_does_not_use(shop):
    shop.define(COPYING)
    shop.put("raw/2020/a.csv", "Oslo\n")

    def imported(*words):
        result = shop.command("plan", "main", "year=2020", *words, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert result.returncode == 0
        return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    modules = imported("--engine", "auto")
    connectors = {
        name.split(".")[2] for name in modules if name.startswith("flow_assets.connectors.") and name.count(".") > 2
    }
    assert connectors == {"files"}
    assert modules.isdisjoint({"dagster", "pandera", "sqlalchemy", "boto3"})
    # PySpark is needed only to find the engine of what is due.
    heavy = {"dagster", "pyspark", "pandas", "pandera", "sqlalchemy", "boto3"}
    assert imported("--engine", "spark").isdisjoint(heavy)
    shop.build("year=2020")
    assert imported("--engine", "auto").isdisjoint(heavy)
