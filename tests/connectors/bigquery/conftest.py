import uuid

import pytest

from flow_assets.connectors.bigquery import table
from tests.connectors.bigquery.emulator import PROJECT, running_front


@pytest.fixture
def client(shop, bigquery_emulator, monkeypatch):
    """Reaches the emulator itself. So does the project, at `$endpoint`, where it has a `$dataset` of its own."""
    monkeypatch.setitem(table._LIMITS, "retry", None)
    shop.environment |= {"endpoint": bigquery_emulator, "dataset": f"d{uuid.uuid4().hex[:10]}"}
    return table.connect(PROJECT, bigquery_emulator, None)


@pytest.fixture
def front(shop, client, bigquery_emulator):
    with running_front(bigquery_emulator) as front:
        shop.environment["endpoint"] = front.url
        yield front
