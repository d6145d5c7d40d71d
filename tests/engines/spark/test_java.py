import os
import re
import shlex
import sys

import pytest

from flow_assets.engines.spark import java
from flow_assets.engines.spark.java import DEFAULT_OPTIONS, EXTRA_OPTIONS, class_archive, java_options

pytestmark = pytest.mark.on_spark
COLLECTOR, METHODS, PAGES = "-XX:+UseParallelGC", "-XX:-DontCompileHugeMethods", "-XX:+UseTransparentHugePages"


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """In an installation with an awkward path, on a machine that gives huge pages on request."""
    monkeypatch.setattr(sys, "prefix", str(tmp_path / 'my "own" venv'))
    monkeypatch.setattr(java, "_HUGE_PAGES", tmp_path / "pages")
    (tmp_path / "pages").write_text("always [madvise] never")
    for name in ("SPARK_HOME", "SPARK_CONF_DIR", "PYSPARK_SUBMIT_ARGS", "JAVA_TOOL_OPTIONS"):
        monkeypatch.delenv(name, raising=False)
    class_archive().parent.mkdir(parents=True)
    class_archive().touch()
    return class_archive()


def options(settings):
    return shlex.split(java_options({"spark.master": "local[*]"} | settings).get(DEFAULT_OPTIONS, ""))


def test_ours_come_before_the_users_defaults(archive):
    assert options({DEFAULT_OPTIONS: "-Da=1"}) == [
        COLLECTOR,
        METHODS,
        PAGES,
        f"-XX:SharedArchiveFile={archive}",
        "-Da=1",
    ]


@pytest.mark.parametrize(
    ("settings", "variables", "left_out"),
    [
        ({EXTRA_OPTIONS: "-XX:+UseG1GC"}, {}, ["GC"]),
        ({}, {"JAVA_TOOL_OPTIONS": "-Da=1 -XX:+UseZGC"}, ["GC"]),
        ({EXTRA_OPTIONS: "-XX:-UseTransparentHugePages"}, {}, ["Pages"]),
        ({EXTRA_OPTIONS: "-Xshare:off"}, {}, ["Archive"]),
        ({"spark.driver.extraClassPath": "/jars/*"}, {}, ["Archive"]),
        ({EXTRA_OPTIONS: "@options.txt"}, {}, ["GC", "Pages", "Archive"]),
        ({"spark.master": "yarn"}, {}, ["GC", "Pages", "Archive"]),
        ({}, {"SPARK_CONF_DIR": "/conf"}, ["GC", "Pages", "Archive"]),
    ],
)
def test_the_users_own_choice_stands(archive, monkeypatch, settings, variables, left_out):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    names = " ".join(option.partition("=")[0] for option in options(settings))
    assert [word for word in ("GC", "Pages", "Archive") if word not in names] == left_out


def test_the_archive_of_another_java_is_left_with_a_warning(archive, tmp_path, monkeypatch, caplog):
    (other := tmp_path / "jdk/bin/java").parent.mkdir(parents=True)
    other.write_text("#!/bin/sh\necho $VERSION >&2")
    other.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "jdk"))
    assert options({}) == [COLLECTOR, METHODS, PAGES]
    assert "Run: flow-assets engine prepare" in caplog.text

    before = class_archive()
    os.utime(other, (1, 1))
    assert class_archive() != before

    before = class_archive()
    monkeypatch.setenv("VERSION", "21")
    assert class_archive() != before


def test_no_archive_is_no_reason_to_warn(archive, caplog):
    archive.unlink()
    assert (options({}), caplog.text) == ([COLLECTOR, METHODS, PAGES], "")


@pytest.mark.slow
def test_sparks_log_shows_at_the_level_info_in_every_run_of_a_range(shop):
    shop.define("""
        relations: {out: {kind: file, format: parquet, location: $data/out, partitions: [{name: year, type: int}]}}
        mappings: {one: {kind: sql, sql: SELECT 1 AS id}}
        targets: {out: {kind: relation, mapping: one, relation: out, partition: {year: $year}}}
        jobs: {main: {parameters: [{name: year, type: int}], targets: [out]}}
    """)
    done = shop.command("-XX", "job", "build", "main", "year:start=2001", "year:end=2003")
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"INFO FileFormatWriter: Write Job \S+ committed", done.stderr)) == 2
