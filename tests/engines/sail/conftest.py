import pytest

from tests.engines.sail.whole_queries import both_engines


@pytest.fixture(scope="module")
def engines(spark, tmp_path_factory):
    with both_engines(spark, tmp_path_factory.mktemp("tables")) as both:
        yield both


@pytest.fixture
def on_both(monkeypatch):
    """Gives what some work gives on Sail, which has to be what it gives on Spark."""

    def run(work):
        results = []
        for engine in ("sail", "spark"):
            monkeypatch.setenv("FLOW_ASSETS_ENGINE", engine)
            results.append(work())
        assert results[0] == results[1]
        return results[0]

    return run
