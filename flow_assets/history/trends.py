"""What the report says of a period: trends, slow stages, failures and unusual builds."""

from dataclasses import dataclass
from datetime import date, timedelta

from flow_assets.history.querying import Row, Tables

BUCKETS = 120
"""A chart has at most so many points."""
MOST_LISTED = 200
"""The most failures, unusual builds and stages that the report lists, each."""
PAST, LEAST_PAST = 30, 8
"""How many earlier builds a build is compared with."""


@dataclass(frozen=True)
class Margin:
    """How far outside its usual range a figure must be, to be unusual."""

    factor: float
    least: float


MARGINS = {"seconds": Margin(2, 10), "rows": Margin(1.5, 10)}


@dataclass(frozen=True)
class ReportPeriod:
    last: date
    days: int

    @property
    def first(self) -> date:
        return self.last - timedelta(self.days - 1)


@dataclass(frozen=True)
class Summary:
    project: str
    period: ReportPeriod
    days: list[Row]
    """One row for each day that has runs."""
    span: tuple[float, float]
    """From the first run's start to the last one's, in seconds since 1970."""
    targets: list[Row]
    points: list[Row]
    """The charts' points, by target, figure and time bucket."""
    stages: list[Row]
    failures: list[Row]
    unusual: list[Row]


_OUTCOMES = """
    CREATE OR REPLACE TEMP TABLE outcomes AS
    SELECT run_id, job, day, started_at, t.target, t.partition_key, t.phase, t.status, t.error
    FROM (SELECT run_id, job, day, started_at, unnest(targets) AS t FROM runs WHERE project = $project AND day <= $last)
"""
# A target's work is its build; for one that never builds, its verification or validation. A build that was skipped,
# failed or only checked the published rows again says nothing of how long one takes.
_FIGURES = """
    CREATE OR REPLACE TEMP TABLE figures AS
    WITH work AS (
        SELECT DISTINCT run_id, day, started_at, target, partition_key, phase FROM (
            FROM outcomes WHERE phase IN ('build', 'verify', 'validate')
            QUALIFY rank() OVER (PARTITION BY target ORDER BY phase != 'build', phase != 'verify') = 1
        )
        WHERE status IN ('built', 'passed with errors') OR (status = 'verified' AND phase != 'build')
    ), measured AS (
        SELECT w.run_id, w.day, w.started_at, w.target, w.partition_key,
            max(value) FILTER (metric = 'phase.' || phase || '.time')
                - coalesce(max(value) FILTER (metric = 'phase.' || phase || '.start.time'), 0) AS seconds,
            max(value) FILTER (metric = 'records.out') AS "rows"
        FROM work w JOIN run_metrics m
            ON m.run_id = w.run_id AND m.target = w.target AND m.partition_key IS NOT DISTINCT FROM w.partition_key
        WHERE m.day <= $last AND stage IS NULL AND isfinite(value) AND metric IN (
            'records.out', 'phase.build.time', 'phase.verify.time', 'phase.validate.time',
            'phase.build.start.time', 'phase.verify.start.time', 'phase.validate.start.time')
        GROUP BY ALL
    )
    SELECT * REPLACE (greatest(value, 0) AS value) FROM measured UNPIVOT (value FOR figure IN (seconds, "rows"))
"""
_UNUSUAL = f"""
    CREATE OR REPLACE TEMP TABLE unusual AS
    WITH compared AS (
        SELECT *, count(*) OVER own >= {LEAST_PAST} AS by_partition, count(*) OVER every AS known,
            CASE WHEN by_partition THEN quantile_cont(value, [0.1, 0.5, 0.9]) OVER own
                ELSE quantile_cont(value, [0.1, 0.5, 0.9]) OVER every END AS past
        FROM figures
        WINDOW own AS (PARTITION BY target, figure, partition_key ORDER BY started_at, run_id
                ROWS BETWEEN {PAST} PRECEDING AND 1 PRECEDING),
            every AS (PARTITION BY target, figure ORDER BY started_at, run_id
                ROWS BETWEEN {PAST} PRECEDING AND 1 PRECEDING)
    ), margins (figure, factor, smallest) AS (
        VALUES {", ".join(f"('{name}', {margin.factor}, {margin.least})" for name, margin in MARGINS.items())}
    )
    SELECT run_id, started_at, target, partition_key, figure, value, by_partition,
        past[1] AS low, past[2] AS usual, past[3] AS high
    FROM compared JOIN margins USING (figure)
    WHERE day >= $first AND known >= {LEAST_PAST} AND (
        (value >= past[3] * factor AND value - past[3] >= greatest(past[3] - past[1], smallest))
        OR (value <= past[1] / factor AND past[1] - value >= greatest(past[3] - past[1], smallest)))
"""
_DAYS = """
    SELECT day, count(*) AS runs, count(*) FILTER (status IN ('failed', 'killed')) AS failed,
        count(*) FILTER (status = 'cancelled') AS cancelled,
        coalesce(sum(greatest(epoch(ended_at) - epoch(started_at), 0)), 0) AS seconds,
        epoch(min(started_at)) AS earliest, epoch(max(started_at)) AS latest
    FROM runs WHERE project = $project AND day BETWEEN $first AND $last GROUP BY day ORDER BY day
"""
_TARGETS = """
    SELECT target, failed, coalesce(builds, 0) AS builds, seconds, "rows", coalesce(unusual, 0) AS unusual
    FROM (
        SELECT target, count(DISTINCT run_id) FILTER (status IN ('failed', 'killed')) AS failed
        FROM outcomes WHERE day >= $first AND target IS NOT NULL GROUP BY target
    ) LEFT JOIN (
        SELECT target, count(*) FILTER (figure = 'seconds') AS builds,
            median(value) FILTER (figure = 'seconds') AS seconds, median(value) FILTER (figure = 'rows') AS "rows"
        FROM figures WHERE day >= $first GROUP BY target
    ) USING (target) LEFT JOIN (
        SELECT target, count(DISTINCT (run_id, partition_key)) AS unusual FROM unusual GROUP BY target
    ) USING (target)
    ORDER BY target
"""
_POINTS = f"""
    SELECT f.target, f.figure, avg(epoch(f.started_at)) AS time, min(f.value) AS low, median(f.value) AS middle,
        max(f.value) AS high, max(u.value) AS highest_unusual, min(u.value) AS lowest_unusual
    FROM figures f LEFT JOIN unusual u
        ON (u.run_id, u.target, u.figure) = (f.run_id, f.target, f.figure)
        AND u.partition_key IS NOT DISTINCT FROM f.partition_key
    WHERE day >= $first
    GROUP BY f.target, f.figure, least(floor((epoch(f.started_at) - $start) / $width), {BUCKETS - 1}) ORDER BY time
"""
_STAGES = f"""
    SELECT target, stage, count(*) FILTER (day >= $first) AS builds, sum(value) FILTER (day >= $first) AS total,
        median(value) FILTER (day >= $first) AS usual, max(value) FILTER (day >= $first) AS longest,
        median(value) FILTER (day < $first) AS earlier
    FROM run_metrics
    WHERE project = $project AND day BETWEEN $before AND $last AND metric = 'process.time.total'
        AND stage IS NOT NULL AND isfinite(value)
    GROUP BY ALL HAVING builds > 0 ORDER BY usual DESC, target, stage LIMIT {MOST_LISTED}
"""
# Errors that differ only in their numbers are one. A run that failed outside any target counts by itself.
_FAILURES = r"""
    WITH failures AS (
        SELECT run_id, job, started_at, target, partition_key, status, error
        FROM outcomes WHERE day >= $first AND status IN ('failed', 'killed')
        UNION ALL
        SELECT run_id, job, started_at, NULL, partition_key, status, error FROM runs
        WHERE project = $project AND day BETWEEN $first AND $last AND status IN ('failed', 'killed')
            AND run_id NOT IN (SELECT run_id FROM outcomes WHERE status IN ('failed', 'killed'))
    )
    SELECT job, target, status, count(*) AS times, max(started_at) AS latest, count(*) OVER () AS total,
        unnest(arg_max({run_id: run_id, partition_key: partition_key, error: error}, started_at))
    FROM failures GROUP BY job, target, status, regexp_replace(split_part(error, chr(10), 1), '\d+', '0', 'g')
    ORDER BY latest DESC, target LIMIT $limit
"""
_LATEST_UNUSUAL = (
    "SELECT *, count(*) OVER () AS total FROM unusual ORDER BY started_at DESC, target, figure LIMIT $limit"
)


def summarize(tables: Tables, project: str, period: ReportPeriod) -> Summary:
    first, last = period.first, period.last
    days = tables.rows(_DAYS, project=project, first=first, last=last)
    if not days:
        return Summary(project, period, [], (0, 0), [], [], [], [], [])
    # Builds before the period count too, as the past of those in it.
    tables.rows(_OUTCOMES, project=project, last=last)
    tables.rows(_FIGURES, last=last)
    tables.rows(_UNUSUAL, first=first)
    start, end = days[0]["earliest"], days[-1]["latest"]
    return Summary(
        project,
        period,
        days,
        (start, end),
        targets=tables.rows(_TARGETS, first=first),
        points=tables.rows(_POINTS, first=first, start=start, width=(end - start) / BUCKETS or 1),
        stages=tables.rows(_STAGES, project=project, before=first - timedelta(period.days), first=first, last=last),
        failures=tables.rows(_FAILURES, project=project, first=first, last=last, limit=MOST_LISTED),
        unusual=tables.rows(_LATEST_UNUSUAL, limit=MOST_LISTED),
    )
