import pytest

from flow_assets.engines.spark import start_settings


@pytest.mark.parametrize(
    ("gibibytes", "cores", "config", "expected"),
    [
        (2, 2, "", "1g"),
        (16, 2, "", "4g"),
        (256, 4, "", "8g"),
        (256, 32, "", "32g"),
        (16, 2, "spark.driver.memory=900m", "900m"),
    ],
)
def test_a_local_sparks_memory_follows_the_machine(shop, monkeypatch, gibibytes, cores, config, expected):
    monkeypatch.setattr(start_settings, "machine_memory", lambda: gibibytes * 1024**3)
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    shop.define(f"config: [{config}]")
    assert start_settings.project_settings(shop.load())["spark.driver.memory"] == expected
