"""What `history job|target search|inspect` print."""

from collections.abc import Sequence
from typing import Any

from flow_assets.cli.inspect_output import as_yaml
from flow_assets.cli.terminal import Terminal
from flow_assets.core.row_display import aligned
from flow_assets.history.formatting import amount, between, moment
from flow_assets.history.querying import QueryError, Row
from loader.errors import suggest

_SHORT_ID = 8


def show_runs(terminal: Terminal, runs: Sequence[Row], with_project: bool) -> None:
    lines = [
        {
            "id": _id(terminal, run),
            **({"project": run["project"]} if with_project else {}),
            "job": run["job"],
            "phase": run["phase"],
            "arguments": " ".join(f"{name}={value}" for name, value in (run["parameters"] or {}).items()),
            "status": run["status"],
            "trigger": run["trigger"],
            **_times(run),
        }
        for run in runs
    ]
    _show(terminal, lines)


def show_targets(terminal: Terminal, outcomes: Sequence[Row], with_project: bool) -> None:
    lines = [
        {
            "id": f"{_id(terminal, outcome)}/{outcome['target']}",
            **({"project": outcome["project"]} if with_project else {}),
            "job": outcome["job"],
            "partition": outcome["partition_key"],
            "phase": outcome["phase"],
            "status": outcome["status"],
            "rows": amount(outcome["rows"]),
            **_times(outcome),
        }
        for outcome in outcomes
    ]
    _show(terminal, lines)


def _id(terminal: Terminal, row: Row) -> str:
    """Returns the run id, shortened on a terminal as in Dagster's UI."""
    return str(row["run_id"][:_SHORT_ID] if terminal.out.is_terminal else row["run_id"])


def _times(row: Row) -> Row:
    return {"started (UTC)": moment(row["started_at"]), "time": between(row["started_at"], row["ended_at"])}


def _show(terminal: Terminal, lines: Sequence[Row]) -> None:
    if not lines:
        return terminal.say("No runs match.")
    rows = [[cell or "" for cell in line.values()] for line in lines]
    return terminal.print("\n".join(aligned(list(lines[0]), rows, [name in ("rows", "time") for name in lines[0]])))


def run_details(run: Row, metrics: Sequence[Row]) -> str:
    details = _details(run, "day", "targets")
    names = dict.fromkeys(row["target"] for row in [*(run["targets"] or []), *metrics])
    return as_yaml(details | {"targets": [part for name in names for part in _parts(run, name, metrics)]})


def target_details(run: Row, target: str, metrics: Sequence[Row]) -> str:
    """One YAML document for each partition."""
    if not (parts := _parts(run, target, metrics)):
        known = {outcome["target"] for outcome in run["targets"] or []}
        raise QueryError(f"the run {run['run_id']} has no target '{target}'", hint=suggest(target, known))
    head = {name: run[name] for name in ("run_id", "project", "job", "parameters")}
    return "\n---\n".join(as_yaml(head | part) for part in parts)


def _parts(run: Row, target: str | None, metrics: Sequence[Row]) -> list[Row]:
    """The target's phases and metrics, by partition. Stages are list items, whose names never pass for a secret's."""
    parts: dict[str | None, Row] = {}

    def part_of(row: Row) -> Row:
        return parts.setdefault(row["partition_key"], _filled({key: row[key] for key in ("target", "partition_key")}))

    for outcome in run["targets"] or []:
        if outcome["target"] == target:
            part_of(outcome).setdefault("phases", []).append(_details(outcome, "target", "partition_key"))
    for row in metrics:
        if row["target"] == target:
            holder = part_of(row)
            if row["stage"] is not None:
                stages = holder.setdefault("stages", [])
                if not stages or stages[-1]["stage"] != row["stage"]:
                    stages.append({"stage": row["stage"]})
                holder = stages[-1]
            holder.setdefault("metrics", {})[row["metric"]] = _number(row["value"])
    return list(parts.values())


def _number(value: float | None) -> float | None:
    return int(value) if value is not None and value.is_integer() else value


def _details(row: Row, *without: str) -> Row:
    times = {key: f"{moment(row[key])} UTC" for key in ("started_at", "ended_at") if row[key]}
    return _filled({key: value for key, value in row.items() if key not in without} | times)


def _filled(row: dict[str, Any]) -> Row:
    return {key: value for key, value in row.items() if value not in (None, "")}
