"""Finds past runs of jobs and targets, by flowexec's filters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from flow_assets.history.querying import MOST_ROWS, QueryError, Row, Tables
from loader.errors import some

_STATUSES = "list_transform(targets, lambda t: t.status)"
# flowexec's words for what has another name here.
_JOB_STATUS = {
    "aborted": "status IN ('cancelled', 'killed')",
    "success_with_errors": f"status = 'success' AND list_contains({_STATUSES}, 'passed with errors')",
    "skipped": f"status = 'success' AND list_distinct({_STATUSES}) = ['skipped']",
}
_TARGET_STATUS = {
    "success": ["built", "verified", "created", "truncated", "destroyed"],
    "success_with_errors": ["passed with errors"],
    "aborted": ["cancelled", "killed"],
    "not_run": ["not run"],
}


@dataclass(frozen=True)
class Search:
    """A run must match one value of each filter that has any, and all the arguments."""

    projects: Sequence[str]
    jobs: Sequence[str] = ()
    statuses: Sequence[str] = ()
    phases: Sequence[str] = ()
    arguments: Mapping[str, str] = field(default_factory=dict)
    run_ids: Sequence[str] = ()
    """Whole run ids, or prefixes."""
    targets: Sequence[str] = ()
    limit: int = 100


class _Conditions:
    """A WHERE clause whose values are parameters."""

    def __init__(self, search: Search) -> None:
        self.values: dict[str, object] = {"limit": min(search.limit, MOST_ROWS)}
        self._all = ["true"]
        self.one_of("project = {}", search.projects)
        self.one_of("job = {}", search.jobs)
        self.one_of("starts_with(run_id, {})", search.run_ids)
        for name, value in search.arguments.items():
            self.any([f"parameters[{self.bound(name)}] = {self.bound(value)}"])

    def bound(self, value: str) -> str:
        self.values[name := f"p{len(self.values)}"] = value
        return f"${name}"

    def any(self, conditions: Sequence[str]) -> None:
        self._all += [f"({' OR '.join(conditions)})"] if conditions else []

    def one_of(self, condition: str, values: Sequence[str]) -> None:
        self.any([condition.format(self.bound(value)) for value in values])

    def __str__(self) -> str:
        return " AND ".join(self._all)


def find_runs(tables: Tables, search: Search) -> list[Row]:
    """Finds runs, the latest first. A run matches its requested phase and each that it went through."""
    where = _Conditions(search)
    where.any([_JOB_STATUS.get(status) or f"status = {where.bound(status)}" for status in search.statuses])
    where.one_of("(phase = {0} OR list_contains(list_transform(targets, lambda t: t.phase), {0}))", search.phases)
    query = f"""
        SELECT run_id, project, job, phase, parameters, status, trigger, started_at, ended_at
        FROM runs WHERE {where} ORDER BY started_at DESC, run_id LIMIT $limit
    """
    return tables.rows(query, **where.values)


def find_targets(tables: Tables, search: Search) -> list[Row]:
    """One row for each phase of a target, the latest first."""
    where = _Conditions(search)
    where.one_of("t.target = {}", search.targets)
    where.one_of("t.phase = {}", search.phases)
    where.one_of("t.status = {}", [each for word in search.statuses for each in _TARGET_STATUS.get(word, [word])])
    query = f"""
        SELECT run_id, project, job, unnest(t)
        FROM (SELECT run_id, project, job, parameters, started_at AS run_started_at, unnest(targets) AS t FROM runs)
        WHERE {where} ORDER BY coalesce(t.started_at, run_started_at) DESC, run_id, t.target LIMIT $limit
    """
    return tables.rows(query, **where.values)


def run_with_id(tables: Tables, start: str) -> Row:
    """The one run whose id is `start`, or begins with it."""
    query = "SELECT run_id, day FROM runs WHERE starts_with(run_id, $id) ORDER BY run_id LIMIT 4"
    found = tables.rows(query, id=start) if start else []
    if not found:
        raise QueryError(f"the history has no run '{start}'", hint="To list the runs: history job search")
    if len(found) > 1 and found[0]["run_id"] != start:
        candidates = some([row["run_id"] for row in found], 4)
        raise QueryError(f"several runs begin with '{start}', such as {candidates}", hint="Give more of the id.")
    return tables.rows("FROM runs WHERE day = $day AND run_id = $run_id", **found[0])[0]


def metrics_of(tables: Tables, run: Row) -> list[Row]:
    query = """
        SELECT target, partition_key, stage, metric, value FROM run_metrics WHERE day = $day AND run_id = $id
        ORDER BY target, partition_key, stage NULLS FIRST, metric
    """
    return tables.rows(query, day=run["day"], id=run["run_id"])
