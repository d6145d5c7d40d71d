"""Which event log an engine gets that we start, and how it is read."""

import io
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from flow_assets.engines.spark.event_log import EventLog
from flow_assets.engines.spark.start_settings import start_settings

ENABLED, FOLDER, COMPRESS = (f"spark.eventLog.{name}" for name in ("enabled", "dir", "compress"))


@pytest.mark.parametrize(
    ("config", "installed", "expected"),
    [
        ({}, "", ("true", "private", "false")),
        ({FOLDER: "/theirs", COMPRESS: "true"}, f"# {ENABLED} true", ("true", "private", "false")),
        ({ENABLED: "true", FOLDER: "/theirs"}, "", ("true", "/theirs", "false")),
        ({ENABLED: "true", COMPRESS: "true"}, "", ("true", None, "true")),
        ({ENABLED: "false"}, "", ("false", None, "false")),
        ({}, f"{ENABLED} true\n{FOLDER} /theirs", (None, None, "false")),
        ({}, f"{ENABLED}=true\n  {COMPRESS} = true", (None, None, None)),
    ],
)
def test_the_log_is_readable_unless_the_user_says_otherwise(shop, tmp_path, monkeypatch, config, installed, expected):
    monkeypatch.delenv("SPARK_REMOTE", raising=False)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    (tmp_path / "spark-defaults.conf").write_text(installed)
    shop.config |= config
    enabled, folder, compress = map(start_settings(shop.load()).get, (ENABLED, FOLDER, COMPRESS))
    assert (enabled, "private" if "flow-assets-events-" in str(folder) else folder, compress) == expected


def test_an_event_that_is_read_while_half_written_is_not_lost(tmp_path, monkeypatch):
    (file := tmp_path / "app.inprogress").touch()
    events = [{"Event": "SparkListenerTaskEnd", "number": number} for number in range(3)]
    pieces = []

    class Growing(io.BufferedReader):
        """Spark writes on, just after a reader has come to the end."""

        def __next__(self):
            if not (line := self.readline()).endswith(b"\n") and pieces:
                with open(file, "a") as log:
                    log.write(pieces.pop(0))
            return line or next(iter(()))

    def sql(query):
        text = "".join(json.dumps(event) + "\n" for event in [*events, query])
        pieces.extend([text[:70], text[70:]])
        return SimpleNamespace(collect=list)

    monkeypatch.setattr(Path, "open", lambda path, mode: Growing(io.FileIO(path)))
    assert EventLog(SimpleNamespace(sql=sql), tmp_path, "app").events() == events
