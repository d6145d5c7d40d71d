import pytest

from flow_assets.testing.runner import AssertionOutcome, Runner


@pytest.mark.parametrize("name", ["extraction", "join", "live"])
def test_the_projects_own_test_passes_without_data(shop, name):
    shop.use_weather_project(shop.data / "absent")
    result = Runner(shop.runtime(shop.load()), keep_going=True).run(name)
    assert [*map(str, result.errors), *(verdict.message for verdict in result.verdicts if not verdict.passed)] == []
    assert result.outcome is AssertionOutcome.PASSED
    assert not list(shop.data.iterdir())
