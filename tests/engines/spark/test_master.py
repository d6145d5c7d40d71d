"""Which Spark a project gets, and what is said before one is started in vain."""

import pytest

from flow_assets.engines.spark.master import master_of, runs_elsewhere
from flow_assets.engines.spark.start_settings import project_settings
from loader.engine_settings import Master
from loader.errors import ProjectError
from tests.support import free_port, without_java


@pytest.mark.parametrize(
    ("given", "settings", "config", "variable", "expected"),
    [
        ({}, "", "", "", "local[*]"),
        ({}, "", "spark.master=yarn", "", "yarn"),
        ({}, "", "spark.master=yarn", "sc://a", "sc://a"),
        ({}, "k8s://https://b:6443", "spark.master=yarn", "sc://a", "k8s://https://b:6443"),
        ({}, "$blank", "spark.master=yarn", "", "yarn"),
        ({"spark.master": "spark://c:7077,d:7077"}, "sc://b", "spark.remote=sc://a", "", "spark://c:7077,d:7077"),
        ({"spark.remote": "sc://c"}, "yarn", "spark.master=yarn", "", "sc://c"),
    ],
)
def test_the_command_line_beats_assets_yml_which_beats_the_config(
    shop, monkeypatch, given, settings, config, variable, expected
):
    monkeypatch.setenv("SPARK_REMOTE", variable)
    shop.define(f"environment: [blank=]\nconfig: [{config}]")
    shop.write("assets.yml", f"engine: {{master: '{settings}'}}")
    shop.config |= given
    project = shop.load()
    assert master_of(project) == expected
    started = project_settings(project)
    assert [started[key] for key in ("spark.master", "spark.remote") if key in started] == [expected]
    assert ("spark.driver.host" in started) == expected.startswith("local")


def test_a_misspelled_master_is_located(shop):
    shop.write("assets.yml", "engine:\n  master: sprak://host")
    with pytest.raises(ProjectError, match=r"assets.yml:2: .*'sprak://host' is not a Spark master"):
        master_of(shop.load())


def test_only_a_server_on_this_machine_surely_sees_its_disk():
    near = ["local[2]", "sc://localhost/;token=x", "sc://127.0.0.1:1", "sc://[::1]:1"]
    far = ["spark://127.0.0.1:7077", "yarn", "k8s://https://a", "sc://spark.example:443/;use_ssl=true"]
    assert [text for text in near + far if runs_elsewhere(Master(text))] == far


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--spark-master host:7077", "'host:7077' is not a Spark master"),
        ("--spark-master yarn", "Set HADOOP_CONF_DIR"),
        ("--spark-master k8s://https://127.0.0.1:PORT", "Set spark.kubernetes.container.image"),
        ("--spark-master yarn --conf spark.submit.deployMode=cluster", "in the deploy mode 'client'"),
        ("--spark-master spark://127.0.0.1:PORT", "cannot reach Spark at spark://127.0.0.1:PORT: Connection refused"),
        ("--spark-master sc://127.0.0.1:PORT/;token=s3cret", "cannot reach Spark at sc://127.0.0.1:PORT/;token=***"),
    ],
)
def test_a_master_that_cannot_work_is_refused_before_a_jvm_starts(shop, options, message):
    shop.define("mappings: {one: {kind: sql, sql: SELECT 1}}")
    port, unset = str(free_port()), dict.fromkeys(["HADOOP_CONF_DIR", "grpc_proxy", "https_proxy", "http_proxy"], "")
    words = [*options.replace("PORT", port).split(), "mapping", "count", "one"]
    done = shop.command(*words, env=without_java(shop.folder) | unset)
    assert (done.returncode != 0, message.replace("PORT", port) in done.stderr) == (True, True), done.stderr
