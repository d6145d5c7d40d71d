import json

import pytest

from loader.errors import ProjectError
from loader.graph import TargetGraph
from loader.job_templates import JobTemplate
from loader.resources import Resource, ResourceIndex, normalize_uri


def order(shop, **targets):
    """Each target is what it reads, where it writes, and optionally more keys."""
    module = {"mappings": {}, "targets": {}}
    for name, (source, sink, *more) in targets.items():
        module["mappings"][name] = {"kind": "relation", "relation": {"kind": "file", "location": source}}
        written = {"kind": "file", "location": sink}
        module["targets"][name] = {"kind": "relation", "mapping": name, "relation": written, **dict(more)}
    module["jobs"] = {"main": {"targets": list(targets), "parameters": {"name": "day", "type": "date"}}}
    shop.define(json.dumps(module))
    project = shop.load()
    sketches = JobTemplate(project, project.job("main")).targets
    return "".join(TargetGraph({name: sketch.target for name, sketch in sketches.items()}).order)


@pytest.mark.parametrize(
    ("read", "written", "overlap"),
    [
        ("/d/a", "file:///d/x/../a/", True),
        ("/d/a/part.csv", "/d/a", True),
        ("/d", "/d/a/year=1", True),
        ("/d/ab", "/d/a", False),
        ("s3a://b/a//x", "s3://b/a/x", True),
        ("s3://b/a", "s3://c/a", False),
        ("/d/*/x", "/d/a", True),
        ("/d/{a,b}[0-9]", "/d/b1", True),
        ("/d/[!a]?", "/d/a1", False),
        ("/d/[z-a]", "/d/b", False),
        (r"/d/a\*", "/d/ab", False),
        ("/d/*.csv", "/d/*.json", False),
        ("/d/year=2013", "/d/year=⟦year⟧", True),
        ("/d/month=*", "/d/year=⟦year⟧", False),
    ],
)
def test_places_overlap_when_one_may_hold_the_other(read, written, overlap):
    read, written, index = Resource(normalize_uri(read)), Resource(normalize_uri(written)), ResourceIndex()
    index.add(written, "writer")
    assert read.overlaps(written) == written.overlaps(read) == any(index.overlapping(read)) == overlap


def test_order_comes_from_places_and_then_from_the_list(shop):
    assert order(shop, c=("/b/*.csv", "/c"), x=("/in", "/x"), b=("file:/a", "/b"), a=("/in", "/a")) == "xabc"


def test_before_and_after_order_the_targets_of_the_job(shop):
    a, b, c = ("/in", "/a", ("after", ["shop/b", "elsewhere"])), ("/in", "/b"), ("/in", "/c", ("before", "b"))
    assert order(shop, a=a, b=b, c=c) == "cba"


def test_reading_yesterday_of_a_later_target_is_no_cycle(shop):
    assert order(shop, b=("/a/$day", "/b/$day"), a=("/b/$day.minusDays(1)", "/a/$day")) == "ab"


@pytest.mark.parametrize(
    ("targets", "path"),
    [
        ({"a": ("/c", "/a"), "b": ("/a", "/b"), "c": ("/b", "/c")}, "a -> b -> c -> a"),
        ({"a": ("/a", "/a/$day")}, "a -> a"),
        ({"a": ("/in", "/a", ("after", "b")), "b": ("/a", "/b")}, "a -> b -> a"),
    ],
)
def test_a_cycle_is_printed_as_a_path(shop, targets, path):
    with pytest.raises(ProjectError, match=f"main.yml:1: target 'a': targets form a cycle: {path}\n"):
        order(shop, **targets)
