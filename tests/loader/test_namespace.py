import textwrap

import pytest

from loader.assignments import Assignment
from loader.errors import ProjectError
from tests.loader.mistakes import mistakes

RANKS = ["namespace", "namespace profile", "project", "project profile", "job", "local", "command"]


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    (tmp_path / "conf").mkdir()
    monkeypatch.setenv("FLOWMAN_HOME", str(tmp_path))
    return lambda text, name="default-namespace.yml": (tmp_path / "conf" / name).write_text(textwrap.dedent(text))


def test_without_a_file_the_namespace_prints_metrics(shop):
    project = shop.load()
    assert project.scope().render("$namespace $namespace.name") == "default default"
    assert [node.entries()["kind"].text() for node in project.namespace.metrics] == ["console"]


def test_every_key_loads(shop, namespace):
    namespace("plugins: [flowman-impala]", "system.yml")
    namespace("""
        name: plant
        plugins: [flowman-aws, flowman-mariadb]
        history: {kind: jdbc, connection: state, retries: 3, timeout: 1000}
        catalog: {kind: impala, connection: impala}
        store: {kind: file, location: $System.getenv('FLOWMAN_HOME')/examples}
        connections:
          state: {driver: org.h2.Driver, url: $set_elsewhere, username: "", password: ""}
        hooks: {kind: simpleReport, location: report.txt}
        metrics: [{kind: console}, {kind: none}]
    """)
    project = shop.load()
    assert project.scope().render("$namespace") == "plant"
    assert (len(project.namespace.hooks), len(project.namespace.metrics)) == (1, 2)
    assert mistakes(shop) == []


def test_the_configuration_folder_outranks_the_home(shop, namespace, monkeypatch):
    namespace("name: home")
    monkeypatch.setenv("FLOWMAN_CONF_DIR", str(shop.write("conf/default-namespace.yml", "name: own").parent))
    assert shop.load().namespace.name == "own"


@pytest.mark.parametrize("name", ["default-namespace.yml", "system.yml"])
def test_an_unknown_key_is_refused(shop, namespace, name):
    namespace("plugins: []\nplugin: []", name)
    with pytest.raises(ProjectError, match=f"{name}:2: unknown key 'plugin'"):
        shop.load()


def test_each_source_outranks_those_before_it(shop, namespace, monkeypatch):
    def layer(source):
        names = [f"v{index}" for index in range(RANKS.index(source), len(RANKS))]
        return f"[{', '.join(f'{name}={source}' for name in names)}]"

    def both(source):
        return f"environment: {layer(source)}, config: {layer(source)}"

    namespace(f"{{{both('namespace')}, profiles: {{p: {{{both('namespace profile')}}}}}}}")
    shop.define(f"{{{both('project')}, profiles: {{p: {{{both('project profile')}}}}}}}")
    shop.define(f"jobs: {{main: {{environment: {layer('job')}}}}}", "jobs")
    monkeypatch.chdir(shop.write("here/.flowman-env.yml", f"{{{both('local')}}}").parent)
    shop.environment, shop.config, shop.profiles = {"v6": "command"}, {"v6": "command"}, ["p"]
    project = shop.load()
    template = ",".join(f"$v{index}" for index in range(len(RANKS)))
    assert project.scope(project.job("main")).render(template).split(",") == RANKS
    assert list(project.config.values()) == [rank if rank != "job" else "project profile" for rank in RANKS]
    as_a_test = project.scope().with_variables(Assignment(f"v{index}", "job") for index in (4, 5, 6))
    assert as_a_test.render(template).split(",") == RANKS


def test_a_profile_may_be_the_namespaces_alone(shop, namespace):
    namespace("profiles: {live: {environment: stage=live}}")
    shop.profiles = ["live"]
    assert shop.load().scope().render("$stage") == "live"
    shop.profiles = ["life"]
    with pytest.raises(ProjectError, match="Did you mean 'live'"):
        shop.load()


def test_the_nearest_connection_wins(shop, namespace):
    def named(source, names):
        return "connections: {" + ", ".join(f"{name}: {{kind: sftp, host: {source}}}" for name in names) + "}"

    namespace(f"{named('n', 'abcd')}\nprofiles: {{p: {{{named('np', 'bcd')}}}}}")
    shop.define(f"{named('own', 'cd')}\nprofiles: {{p: {{{named('ownp', 'd')}}}, off: {{{named('off', 'a')}}}}}")
    shop.profiles = ["p"]
    scope = shop.load().scope()
    assert [scope.entity("connection", name).host for name in "abcd"] == ["n", "np", "own", "ownp"]


def test_the_store_serves_imports(shop, namespace):
    shop.write("store/broken/project.yml", "name: [")
    shop.write("store/any-folder/project.yml", "name: lib")
    shop.write("project.yml", "name: shop\nimports: {project: lib}")
    with pytest.raises(ProjectError, match=r"project\.yml:2: import 'lib': 'location' is missing"):
        shop.load()
    namespace("store: {kind: file, location: $project.basedir/store}")
    assert shop.load().imports["lib"].basedir.name == "any-folder"
    shop.edit("lib", "libs", "project.yml")
    with pytest.raises(ProjectError, match=r"no such project in the store .*\n.*'lib'"):
        shop.load()
