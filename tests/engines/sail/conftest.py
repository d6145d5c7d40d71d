import pytest

from tests.engines.sail.whole_queries import both_engines


@pytest.fixture(scope="module")
def engines(spark, tmp_path_factory):
    with both_engines(spark, tmp_path_factory.mktemp("tables")) as both:
        yield both
