"""Commands whose time is mostly start-up, against the first release."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks.bench import Bench
from benchmarks.processes import CaseError, Timing, run
from benchmarks.programs import RELEASE, Workspace
from benchmarks.report import Ratio, at_least
from benchmarks.rows import require_same_rows


def _in_both(bench: Bench, words: Sequence[str], **variables: object) -> tuple[list[Workspace], list[Timing]]:
    spaces = [bench.weather(version, **variables) for version in bench.release_and_current()]
    return spaces, bench.in_turns(*(partial(space.run, *words) for space in spaces))


def demo(bench: Bench) -> Iterator[Ratio]:
    """A build of the demo's 20,000 rows, and the whole command, which also generates its input."""
    (old, new), (then, now) = _in_both(bench, ["job", "build"], srcdir=bench.inputs.demo())
    require_same_rows(new.home, old.home)
    yield Ratio(f"The demo's build, {RELEASE} / now", then.seconds, now.seconds, at_least(5))
    homes = {version: bench.fresh() for version in bench.release_and_current()}
    then, now = bench.in_turns(
        *(
            partial(run, *each.words, "demo", "demo", folder=home, **each.variables(home))
            for each, home in homes.items()
        )
    )
    require_same_rows(*(home / "demo" / "data" / "output" for home in homes.values()))
    yield Ratio(f"All of demo, {RELEASE} / now", then.seconds, now.seconds)


def test_run(bench: Bench) -> Iterator[Ratio]:
    """The weather project's YAML tests."""
    _, (then, now) = _in_both(bench, ["test", "run"])
    before, passed = (sorted(re.findall(r"(?m)^  ok +(.*)", timing.output)) for timing in (then, now))
    if not passed or passed != before:
        raise CaseError(f"the assertions {passed} passed, and with {RELEASE} {before}")
    yield Ratio(f"test run, {RELEASE} / now", then.seconds, now.seconds, at_least(5))


def live(bench: Bench) -> Iterator[Ratio]:
    """The job live on a feed of 4,113 stations and 170 aircraft."""
    kind, files = bench.inputs.feed()
    (old, new), (then, now) = _in_both(bench, ["job", "build", "live"], **files)
    require_same_rows(new.home, old.home)
    yield Ratio(f"The job live, {RELEASE} / now", then.seconds, now.seconds, at_least(5), f"{kind} feed")


CASES = (demo, test_run, live)
