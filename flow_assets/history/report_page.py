"""The report, as one HTML page that needs nothing else."""

from collections import defaultdict
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from flow_assets.common.html_redaction import without_secrets
from flow_assets.history import charts, formatting, trends
from flow_assets.history.querying import Row
from loader.errors import counted
from loader.secrets import redact

_DAY = 86_400


def render(summary: trends.Summary) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: "" if value is None else without_secrets(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "amount": formatting.amount,
        "duration": formatting.duration,
        "moment": formatting.moment,
        "counted": counted,
        "redacted": redact,
    }
    points: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for point in summary.points:
        points[point["target"], point["figure"]].append(point)
    return environment.get_template("report.html").render(
        summary=summary,
        charts={key: charts.trend(key[1], each, summary.span) for key, each in points.items()},
        anchors={row["target"]: f"target-{index}" for index, row in enumerate(summary.targets)},
        ticks=_ticks(*summary.span),
        shapes=charts,
        rule=trends,
        now=datetime.now(UTC),
    )


def _ticks(start: float, end: float) -> list[str]:
    """The labels at the start, middle and end of a time axis."""
    form = "%b %d %H:%M" if end - start < 4 * _DAY else "%b %d" if end - start < 300 * _DAY else "%Y-%m-%d"
    labels = [datetime.fromtimestamp(time, UTC).strftime(form) for time in (start, (start + end) / 2, end)]
    return labels if end > start else ["", labels[1], ""]
