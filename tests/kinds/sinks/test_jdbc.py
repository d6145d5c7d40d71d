from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import sqlalchemy as db

from flow_assets.core.metrics.report import Measurement
from tests.support import free_port

TAG = "it's 100% \U0001f600 " + "long" * 100


def test_runs_that_start_together_create_the_tables_and_each_store_their_metrics(announce, database, caplog):
    send, together = announce("{kind: jdbc, connection: db, tablePrefix: my_, labels: {status: $status}}"), Barrier(2)

    def both_found_none(table, *_, **__):
        if table.name.startswith("my_"):
            together.wait(60)

    db.event.listen(db.Table, "before_create", both_found_none)
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(send, [Measurement("records.in", value, {"tag": TAG}) for value in (0.1, float("inf"))]))
    finally:
        db.event.remove(db.Table, "before_create", both_found_none)
    assert caplog.messages == []
    assert database.tables() == ["my_metric_commit_labels", "my_metric_commits", "my_metric_labels", "my_metrics"]
    stored = database.run("""
        SELECT m.name, m.value, l.value, c.name, c.value FROM my_metrics m
        JOIN my_metric_labels l ON l.metric_id = m.id AND l.name = 'tag'
        JOIN my_metric_commit_labels c ON c.commit_id = m.commit_id ORDER BY m.value IS NULL
    """)
    assert stored == [("records.in", value, TAG, "status", "SUCCESS") for value in (0.1, None)]

    database.run("ALTER TABLE my_metric_labels DROP COLUMN name")
    send(Measurement("lost", 1, {"tag": "x"}))
    assert "metric sink: the database says" in caplog.text
    assert database.run("SELECT count(*) FROM my_metric_commits") == [(2,)]


def test_a_database_that_is_down_only_warns(announce, caplog):
    url = f"jdbc:postgresql://127.0.0.1:{free_port()}/shop"
    announce(f"{{kind: jdbc, connection: {{url: '{url}'}}}}")(Measurement("rows", 1, {"tag": "x"}))
    assert "cannot connect to" in caplog.text
