"""Finding a JDBC driver, each time for a Spark of its own."""

import shutil

from tests.connectors.jdbc.servers import DRIVER_JARS, PASSWORD, USER


def test_comes_from_maven_where_the_system_has_none_and_else_the_error_says_what_to_install(
    shop, new_database, tmp_path
):
    postgresql, mariadb = new_database("postgresql"), new_database("mariadb")
    # The only repository is a folder.
    artifact = tmp_path / "maven/org/postgresql/postgresql/42.7.7/postgresql-42.7.7.jar"
    artifact.parent.mkdir(parents=True)
    shutil.copy(DRIVER_JARS[0], artifact)
    pattern = f"{tmp_path}/maven/[organisation]/[module]/[revision]/[artifact]-[revision].[ext]"
    resolver = f'<filesystem name="only" m2compatible="true"><artifact pattern="{pattern}"/></filesystem>'
    settings = f'<ivysettings><settings defaultResolver="only"/><resolvers>{resolver}</resolvers></ivysettings>'
    shop.config |= {"spark.jars.ivySettings": shop.write("ivy.xml", settings), "spark.jars.ivy": tmp_path / "ivy"}
    for name, database in [("found", postgresql), ("lacking", mariadb)]:
        connection = f"{{url: '{database.url}', username: {USER}, password: '{PASSWORD}'}}"
        relation = f"{{kind: jdbcQuery, connection: {connection}, sql: SELECT 42 AS answer}}"
        shop.define(
            f"""
            mappings: {{{name}: {{kind: relation, relation: {relation}}}}}
            targets: {{{name}: {{kind: console, input: {{kind: mapping, mapping: {name}}}}}}}
            """,
            name,
        )
    result = shop.command("target", "build", "found,lacking", env={"FLOW_ASSETS_JAVA_FOLDERS": str(tmp_path)})
    assert (result.returncode, "42" in result.stdout) == (3, True), result.stderr
    assert "sudo apt install libmariadb-java" in result.stderr
