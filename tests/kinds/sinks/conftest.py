import pytest

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun
from flow_assets.core.metrics.report import BuildReport, Status
from loader.catalog import Catalog
from loader.phases import Phase

JOB = """
targets:
  rest: {kind: empty}
jobs:
  main:
    targets: rest
    metrics:
      metrics: {selector: {labels: {tag: .*}}, labels: {tag: $tag, odd.name: $tag, job: mine}}
"""


@pytest.fixture
def announce(shop, monkeypatch):
    """Takes sinks, and gives a function that ends a build phase in which the given measurements were made."""
    monkeypatch.setenv("FLOWMAN_CONF_DIR", str(shop.folder / "conf"))
    shop.define(JOB)

    def prepare(sinks):
        shop.write("conf/default-namespace.yml", f"metrics: {sinks}")
        project = shop.load()
        run = JobRun(Catalog(project), project.job("main"), {})

        def send(*measurements):
            dispatcher, target = HookDispatcher(run.scope, shop.runtime(project)), run.scope.entity("target", "rest")
            dispatcher.enter(Phase.BUILD)
            with dispatcher.target(target, report := BuildReport("rest")):
                report.status, report.measurements = Status.BUILT, list(measurements)
            dispatcher.close()

        return send

    return prepare
