import os
import subprocess
import sys

import pyspark
import pytest

from flow_assets.common.errors import BuildError
from flow_assets.engines.spark.launching import launch

MINOR = ".".join(pyspark.__version__.split(".")[:2])
SHOW = """
from flow_assets.engines.spark.launching import built_session, launch

def show(settings):
    spark = built_session(settings)
    print(*(spark.sparkContext.getConf().get(f"spark.my.{name}") for name in ("password", "default", "own")))
    return spark

launch({"spark.master": "local[1]", "spark.ui.enabled": "false", "spark.my.password": "open sesame"}, show)
"""


@pytest.fixture
def launch_from(tmp_path, monkeypatch):
    def attempt(version):
        (tmp_path / "jars").mkdir()
        (tmp_path / "jars" / f"spark-core_2.13-{version}.jar").touch()
        monkeypatch.setattr(os, "environ", {**os.environ, "SPARK_HOME": str(tmp_path)})
        return launch({}, lambda _: "started")

    return attempt


@pytest.mark.parametrize("version", ["3.5.1", "4.3.0", f"{MINOR}0.0"])
def test_a_spark_home_of_another_version_is_refused(launch_from, tmp_path, version):
    with pytest.raises(BuildError, match="Unset SPARK_HOME") as raised:
        launch_from(version)
    assert f"({tmp_path}) has Spark {version}, but the installed PySpark is {pyspark.__version__}" in str(raised.value)


def test_another_patch_or_a_vendors_build_is_accepted(launch_from):
    assert launch_from(f"{MINOR}.9-amzn-0") == "started"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("pyspark-shell", "open sesame 1 None"), ("--properties-file 'my own' pyspark-shell", "open sesame None 2")],
)
def test_the_jvm_starts_with_the_secrets_and_the_users_properties(tmp_path, arguments, expected):
    (tmp_path / "spark-defaults.conf").write_text("spark.my.default 1")
    (tmp_path / "my own").write_text("spark.my.own 2")
    environment = os.environ | {"SPARK_CONF_DIR": str(tmp_path), "PYSPARK_SUBMIT_ARGS": arguments}
    done = subprocess.run([sys.executable, "-c", SHOW], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[:1] == [expected], done.stderr
