"""No secret argument reaches what Dagster stores."""

import json
import uuid
from datetime import UTC, datetime

import dagster as dg
import pytest
from dagster_graphql.test.utils import define_out_of_process_context, execute_dagster_graphql, infer_job_selector

from flow_assets import load_definitions
from loader.errors import FlowAssetsError
from loader.secrets import redact
from tests.trust.searching import leaks, texts_below

COPY = """
    targets:
      out: {kind: copyFile, source: "$data/${db_password}.csv", target: $data/out.csv}
    jobs:
      main:
        targets: out
        parameters: [{name: db_password, default: unused-default}, {name: source, default: none}]
"""
LAUNCH = "mutation($run: ExecutionParams!) {launchRun(executionParams: $run) {__typename}}"


@pytest.fixture
def secret(shop):
    """A new one for each test, since a process never forgets one. It names the file that is copied."""
    shop.define(COPY)
    shop.put(f"{(secret := 's' + uuid.uuid4().hex)}.csv", "1\n")
    return secret


@pytest.fixture
def instance(tmp_path):
    (tmp_path / "home").mkdir()
    with dg.instance_for_test(temp_dir=str(tmp_path / "home")) as instance:
        yield instance


def definitions(shop):
    return load_definitions(shop.folder, environment=shop.environment)


def config(**parameters):
    return {"resources": {"shop_run": {"config": {"parameters": parameters}}}}


def execute(shop, instance, run_config):
    job = definitions(shop).resolve_job_def("shop_main")
    return job.execute_in_process(run_config, instance, raise_on_error=False)


def typed(secret):
    return [
        config(db_password=secret),
        config(db_password={"env": f"{secret}!"}),
        config(source=f"postgresql://me:{secret}@db/shop"),
        config(source=[f"https://api/?token={secret}"]),
    ]


def test_a_typed_secret_is_refused_before_the_run_is_stored(shop, instance, secret, tmp_path):
    for run_config in typed(secret):
        with pytest.raises(dg.DagsterInvalidConfigError, match=r"(?s)(db_password|source).*env") as raised:
            execute(shop, instance, run_config)
        assert secret not in str(raised.value)
    assert (instance.get_runs(), leaks(texts_below(tmp_path / "home"), [secret])) == ([], {})


def test_the_launchpad_refuses_it_too(shop, instance, secret, tmp_path):
    loading = f"load_definitions({str(shop.folder)!r}, environment={shop.environment!r})"
    file = shop.write("served.py", f"from flow_assets import load_definitions\ndefs = {loading}\n")
    with define_out_of_process_context(str(file), "defs", instance) as context:
        selector = infer_job_selector(context, "shop_main")
        for run_config in typed(secret):
            run = {"selector": selector, "runConfigData": json.dumps(run_config)}
            reply = execute_dagster_graphql(context, LAUNCH, {"run": run}).data["launchRun"]
            assert reply["__typename"] in ("RunConfigValidationInvalid", "PythonError")
    assert (instance.get_runs(), leaks(texts_below(tmp_path / "home"), [secret])) == ([], {})


def test_a_variable_is_read_by_the_run_and_masked(shop, instance, secret, tmp_path, monkeypatch):
    run_config = config(db_password={"env": "GIVEN"}, source={"env": "PLACE"})
    monkeypatch.setenv("PLACE", f"somewhere-{(other := uuid.uuid4().hex)}")
    assert not execute(shop, instance, run_config).success
    monkeypatch.setenv("GIVEN", secret)
    assert execute(shop, instance, run_config).success
    (shop.data / f"{secret}.csv").unlink()
    assert not execute(shop, instance, run_config).success
    stored = texts_below(tmp_path / "home")
    for said in ("GIVEN, which is not set", "***.csv"):
        assert any(said in text for text in stored.values()), said
    assert leaks(stored, [secret, other]) == {}


def test_a_run_of_the_command_line_is_repeated_from_a_variable(shop, secret, monkeypatch):
    done = shop.command("job", "build", "main", f"db_password={secret}")
    assert done.returncode == 0, done.stderr
    assert leaks(texts_below(shop.folder / ".flow-assets"), [secret]) == {}
    with dg.DagsterInstance.from_config(str(shop.folder / ".flow-assets/dagster")) as instance:
        (run_config,) = [run.run_config for run in instance.get_runs() if run.job_name == "shop_main"]
        stored = run_config["resources"]["shop_run"]["config"]["parameters"]
        assert stored == {"db_password": {"env": "FLOW_ASSETS_ARG_DB_PASSWORD"}, "source": "none"}
        monkeypatch.setenv("FLOW_ASSETS_ARG_DB_PASSWORD", secret)
        assert execute(shop, instance, run_config).success


def test_a_default_is_masked(shop, secret):
    shop.edit("unused-default", secret)
    shop.load().job("main")
    assert redact(secret) == "***"


@pytest.mark.parametrize(("name", "value"), [("db_password", "{}"), ("source", "x;password={}")])
def test_a_secret_is_no_partition_key(shop, secret, name, value):
    shop.edit("out.csv", f"${name}/out.csv")
    done = shop.command("job", "build", "main", f"{name}={value.format(secret)}")
    assert (done.returncode > 0, "would be a partition key" in done.stderr) == (True, True), done.stderr
    assert leaks(texts_below(shop.folder) | {"said": done.stdout + done.stderr}, [secret]) == {}


@pytest.mark.parametrize("value", ["'https://me:hunter22@api/'", "$System.getenv('API_TOKEN')"])
def test_a_schedule_refuses_a_secret_under_any_name(shop, secret, value, monkeypatch):
    monkeypatch.setenv("API_TOKEN", secret)
    shop.write("assets.yml", f"schedules:\n  nightly:\n    cron: '@daily'\n    parameters:\n      source: {value}")
    with pytest.raises(FlowAssetsError, match=r"(?s)assets.yml:5.*'source' is a secret.*\{env: NAME\}"):
        definitions(shop)


def test_a_schedule_and_a_sensor_pass_on_the_name_of_a_variable(shop, instance, secret, monkeypatch):
    monkeypatch.setenv("GIVEN", secret)
    reading = "{kind: file, location: $data/o, mapping: {kind: relation, relation: {kind: file, location: $data/in}}}"
    shop.edit('{kind: copyFile, source: "$data/${db_password}.csv", target: $data/out.csv}', reading)
    shop.put("in/a.csv", "1")
    given = "parameters: {db_password: {env: GIVEN}}"
    watching = f"sensors: {{main: {{{given}, catchUp: true, quiet: 0s}}}}"
    shop.write("assets.yml", f"schedules: {{nightly: {{cron: '@daily', {given}}}}}\n{watching}")
    repository = definitions(shop).get_repository_def()
    due = dg.build_schedule_context(instance, datetime(2024, 1, 1, tzinfo=UTC), repository_def=repository)
    ticks = [
        repository.get_schedule_def("shop__nightly__schedule").evaluate_tick(due),
        repository.get_sensor_def("shop__main__sensor").evaluate_tick(
            dg.build_sensor_context(instance, repository_def=repository, resources={"shop_s3": None})
        ),
    ]
    for tick in ticks:
        (request,) = tick.run_requests
        assert request.run_config["resources"]["shop_run"]["config"]["parameters"] == {"db_password": {"env": "GIVEN"}}
