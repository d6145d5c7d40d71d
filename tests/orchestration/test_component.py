import importlib
import sys
import textwrap

import dagster as dg
import pytest
from dagster_aws.s3 import S3Resource

from tests.minio import ACCESS_KEY, SECRET_KEY
from tests.support import free_port


@pytest.fixture
def deployment(tmp_path, monkeypatch):
    """Loads a Dagster project beside the `shop`, from the files of its `defs` folder."""
    root = tmp_path / "deployment"
    monkeypatch.syspath_prepend(root)

    def load(files):
        config = '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "theirs"\n'
        package = {"pyproject.toml": config, "theirs/__init__.py": "", "theirs/defs/__init__.py": ""}
        for name, text in (package | {f"theirs/defs/{name}": text for name, text in files.items()}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return dg.load_from_defs_folder(path_within_project=root)

    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] == "theirs"]:
        del sys.modules[name]


def test_a_defs_yaml_builds_with_the_deployments_resources(shop, deployment, spark, bucket, monkeypatch):
    shop.define(
        """
        relations:
          raw: {kind: file, format: text, location: $data/raw}
          copy: {kind: file, format: text, location: $data/copy/$version}
        targets:
          copy: {kind: relation, mapping: {kind: relation, relation: raw}, relation: copy}
        jobs:
          main: {targets: [copy]}
        """
    )
    bucket.put("raw/a.txt", b"hello")
    # Our own resources can now neither reach S3 nor find Java.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("JAVA_HOME", str(shop.data / "no-java"))
    files = {
        "shop/defs.yaml": f"""
            type: flow_assets.FlowAssetsComponent
            attributes:
              project: ../../../../project
              environment: {{data: "{bucket.url}", version: 1}}
              spark: pyspark
              s3: lake
              sources: {{raw: ingest/download}}
            """,
        "resources.py": """
            import dagster as dg
            from dagster_pyspark import LazyPySparkResource

            defs = dg.Definitions(resources={"pyspark": LazyPySparkResource(spark_config={})})
            """,
    }
    s3 = S3Resource(endpoint_url=bucket.server.url, aws_access_key_id=ACCESS_KEY, aws_secret_access_key=SECRET_KEY)
    theirs = dg.Definitions(resources={"lake": s3}, executor=dg.multiprocess_executor)
    definitions = dg.Definitions.merge(deployment(files), theirs)
    assert {key.to_user_string() for key in definitions.resolve_all_asset_keys()} == {"ingest/download", "shop/copy"}
    assert definitions.resolve_job_def("shop_main").execute_in_process().success
    assert [bucket.get(key) for key in bucket.list("copy/1/part-")] == [b"hello\n"]
