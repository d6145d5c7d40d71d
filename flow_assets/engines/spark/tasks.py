"""What Spark did for one execution: its tasks, and the nodes of its plans that they worked on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from flow_assets.engines.work import NodeOutput, Task, Work

_ROWS = "number of output rows"


@dataclass(frozen=True)
class _Node:
    text: str
    loop: int | None
    """For a filter, the timer of the generated code around it, which also tells of tasks that passed no row."""


class SparkTasks(Work):
    def __init__(self, events: Iterable[dict[str, Any]], tag: str) -> None:
        self.tasks: list[Task] = []
        self._nodes: dict[int, _Node] = {}
        """The plan nodes, by the id of their row counter."""
        self._updates: dict[int, list[tuple[Task, int]]] = defaultdict(list)
        tags_of_stage: dict[int, str] = {}
        for event in events:
            if "sparkPlanInfo" in event:
                self._add_plan(event["sparkPlanInfo"])
            elif tag in (tags := event.get("Properties", {}).get("spark.job.tags", "")):
                tags_of_stage |= dict.fromkeys(event["Stage IDs"], tags)
            elif event.get("Stage ID") in tags_of_stage and event["Task End Reason"]["Reason"] == "Success":
                self._add_task(event, tags_of_stage[event["Stage ID"]])

    def _add_plan(self, root: dict[str, Any]) -> None:
        pending: list[tuple[dict[str, Any], int | None]] = [(root, None)]
        while pending:
            node, loop = pending.pop()
            counters = {metric["name"]: metric["accumulatorId"] for metric in node["metrics"]}
            if node["nodeName"].startswith("WholeStageCodegen"):
                loop = counters.get("duration")
            elif node["nodeName"] == "InputAdapter":
                loop = None
            # Below a part that turned out empty, Spark shows the logical plan, which has no counters.
            if _ROWS in counters and node["nodeName"] == "Filter":
                self._nodes[counters[_ROWS]] = _Node(node["simpleString"].lower(), loop)
            elif _ROWS in counters and not node["children"]:
                text = " ".join([node["nodeName"], node["simpleString"], node["metadata"].get("Location", "")])
                self._nodes[counters[_ROWS]] = _Node(text.lower(), None)
            pending += [(child, loop) for child in node["children"]]

    def _add_task(self, event: dict[str, Any], tags: str) -> None:
        info, measured = event["Task Info"], event["Task Metrics"]
        wrote_rows = measured["Output Metrics"]["Records Written"] > 0
        task = Task(measured["Executor Run Time"] / 1000, info["Executor ID"], info["Partition ID"], tags, wrote_rows)
        self.tasks.append(task)
        for counter in info["Accumulables"]:
            if counter.get("Metadata") == "sql":
                self._updates[counter["ID"]].append((task, int(counter["Update"])))

    def output_of(self, mark: Sequence[str]) -> NodeOutput | None:
        """Return the output of the nodes whose text holds all of `mark`, or None if no task is known to have run one.

        Spark may compute the same rows several times, as for a self-join or a sort's sample. They count once.
        """
        rows, tasks = 0, set()
        for counter, node in self._nodes.items():
            updates = self._updates.get(counter, [])
            looping = self._updates.get(node.loop, []) if node.loop is not None else []
            if (updates or looping) and all(part.lower() in node.text for part in mark):
                by_partition: dict[int, int] = defaultdict(int)
                for task, count in updates:
                    by_partition[task.partition] = max(by_partition[task.partition], count)
                rows = max(rows, sum(by_partition.values()))
                tasks |= {task for task, _ in [*updates, *looping]}
        return NodeOutput(rows, frozenset(tasks)) if tasks else None
