import json

import pytest

from flow_assets import load_definitions
from tests.connectors.jdbc.servers import PASSWORD, USER
from tests.support import contents, in_order, without_java
from weather_project.generate import generate


def test_is_left_out_in_silence_until_it_has_a_database(shop, caplog):
    shop.use_weather_project(shop.data / "isd")

    def assets(**more):
        definitions = load_definitions(shop.folder, environment=shop.environment | more)
        return {
            spec.key.path[-1]: [d.asset_key.path[-1] for d in spec.deps]
            for spec in definitions.resolve_all_asset_specs()
        }

    assert ("export" in assets(), caplog.text) == (False, "")
    assert assets(jdbc_url="jdbc:postgresql://127.0.0.1/weather")["export"] == ["aggregates"]
    assert "not configured:" in shop.command("target", "inspect", "export").stdout
    result = shop.command("job", "build", "export")
    assert (result.returncode, "connection 'warehouse': it has no 'url'" in result.stderr) == (5, True), result.stderr


def test_exports_by_year_with_the_systems_driver_and_shows_no_password(shop, new_database):
    database = new_database("mariadb")
    generate(shop.data / "isd", stations=3, rows=20)
    shop.use_weather_project(shop.data / "isd")
    years = ["year:start=2013", "year:end=2015"]
    shop.build(*years)
    shop.environment |= {"jdbc_url": database.url, "jdbc_username": USER, "jdbc_password": PASSWORD}
    no_java = without_java(shop.folder)
    planned = shop.command("plan", "export", *years, "--json", env=no_java)
    assert [[ddl["statement"][:12] for ddl in entry.get("ddl", [])][:1] for entry in json.loads(planned.stdout)] == [
        ["CREATE TABLE"],
        [],
    ]
    built = shop.command("-X", "job", "verify", "export", *years, env={"TZ": "Pacific/Auckland"})
    assert built.returncode == 0, built.stderr
    expected = [pytest.approx(row) for row in shop.stored("aggregates")]
    assert in_order(database.run("SELECT * FROM aggregates")) == expected != []
    again = shop.command("job", "build", "export", *years, env=no_java)
    assert (again.returncode, again.stderr.count("(up to date)")) == (0, 2), again.stderr

    inspected = shop.command("relation", "inspect", "aggregates_table")
    said = [text.encode() for run in (planned, built, again, inspected) for text in (run.stdout, run.stderr)]
    manifests = repr(database.run("SELECT * FROM flow_assets_manifests")).encode()
    assert not [text for text in [*said, manifests, *contents(shop.folder).values()] if b"s3cr3t" in text]
