import re

import pytest

from flow_assets.kinds.registry import open_project
from loader.errors import ProjectError
from tests.loader.mistakes import mistakes

LAYERS = """
    environment: [a=project, b=project, c=project, d=project, e=project, derived=<$d>]
    config: [k.a=$a, k.b=project, k.c=project]
    profiles:
      one:
        environment: [b=one, c=one, d=one, e=one]
        config: [k.b=one, k.c=one]
      two: {environment: b=two}
      unused: {enabled: true, environment: a=unused}
    jobs:
      main:
        parameters: {name: e}
        environment: [c=job, d=job]
"""


def test_each_layer_overrides_the_weaker_ones(shop):
    shop.define(LAYERS)
    shop.profiles, shop.environment, shop.config = ["one", "two"], {"d": "given", "e": "given"}, {"k.c": "given"}
    project = shop.load()
    scope = project.scope(project.job("main"), {"e": "argument"})
    assert scope.render("$a $b $c $d $e $derived") == "project two job given argument <given>"
    assert project.config == {"k.a": "project", "k.b": "one", "k.c": "given"}


def test_an_unknown_profile_is_an_error(shop):
    shop.define(LAYERS)
    shop.profiles = ["onne"]
    with pytest.raises(ProjectError, match="no profile 'onne'\n  Did you mean 'one'"):
        shop.load()


@pytest.mark.parametrize(
    ("entry", "value"), [("a = b=c ", "b=c"), ('a=" b "', " b "), ('a=""b""', '"b"'), ("a=", ""), ("a=0100", "0100")]
)
def test_an_entry_splits_at_the_first_equals_sign(shop, entry, value):
    shop.define(f"environment:\n  - {entry}")
    assert shop.load().scope().render("$a") == value


def test_a_variable_cycle_is_printed(shop):
    shop.define("environment: [a=$b, b=$a]")
    with pytest.raises(ProjectError, match="a -> b -> a"):
        shop.load().scope().render("$a")


def test_modules_are_files_or_the_yaml_files_directly_in_a_folder(shop, caplog):
    shop.write("project.yml", "name: shop\nmodules: [model, ., extra/one.txt, model/a.yml, absent]")
    names = [
        "model/a.yml",
        "model/b.yaml",
        "c.yml",
        "extra/one.txt",
        "model/d.yml/e.yml",
        "model/f.txt",
        "model/.g.yml",
    ]
    for index, name in enumerate(names):
        shop.write(name, f"jobs: {{j{index}: {{}}}}")
    shop.write("assets.yml", "lenient: true")
    assert list(shop.load().definitions["job"]) == ["j0", "j1", "j2", "j3"]
    assert "the module 'absent' does not exist" in caplog.text


def test_a_project_is_found_by_its_folder_or_its_file(shop):
    file = (shop.folder / "project.yml").rename(shop.folder / "project.yaml")
    assert open_project(shop.folder).file == open_project(file).file == file
    with pytest.raises(ProjectError, match="there is no project at"):
        open_project(shop.data)


@pytest.mark.parametrize(
    "yaml",
    ["environment: a=1", "config: a=1", "profiles: {a: {}}", "jobs: {a: {}}", "mappings: {a: {kind: sql, sql: x}}"],
)
def test_one_name_in_two_files_is_an_error(shop, yaml):
    shop.define(yaml, "first")
    shop.define(f"\n{yaml}", "second")
    with pytest.raises(ProjectError, match=r"second.yml:2: \w+ 'a' is already defined at .*first.yml:1"):
        shop.load()


def test_a_reference_may_name_only_its_own_project(shop):
    shop.define("mappings: {a: {kind: sql, sql: SELECT 1}}")
    scope = shop.load().scope()
    assert scope.entity("mapping", "shop/a") is scope.entity("mapping", "a")
    with pytest.raises(ProjectError, match="'other', which is not imported"):
        scope.entity("mapping", "other/a")


@pytest.mark.parametrize("yaml", ["mappings: {a/b: {kind: sql, sql: SELECT 1}}", "jobs: {a/b: {}}"])
def test_a_name_that_nothing_could_refer_to_is_left_out_with_a_warning(shop, caplog, yaml):
    shop.define(yaml)
    assert mistakes(shop) == []
    assert re.search(r"main.yml:1: the \w+ 'a/b' is left out", caplog.text)


@pytest.mark.parametrize("path", [r"a\0b", "x" * 300, "//[", "file://[/"])
@pytest.mark.parametrize("use", ['imports: {project: b, location: "%s"}', "modules: model"])
def test_a_path_that_no_file_can_have_is_a_located_error(shop, use, path):
    shop.write("project.yml", "name: shop\n" + use.replace("%s", path))
    shop.define(f'\nmappings: {{m: {{kind: sql, file: "{path}"}}}}')
    (found,) = mistakes(shop)
    assert re.match(r"project.yml:2: import 'b': there is no project|main.yml:2: mapping 'm': cannot read", found)
