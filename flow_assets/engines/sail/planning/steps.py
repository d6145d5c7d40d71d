"""Collects the columns that have to be computed ahead of the expressions that use them."""

from __future__ import annotations

from collections import defaultdict

from flow_assets.engines.sail.planning.plan import Plan, ids_in, new_id
from flow_assets.engines.sail.values import Value


class Steps:
    """Equal expressions share a column. One that uses another's column is computed a step later."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}
        self._step_of: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._ids)

    def column(self, value: Value) -> Value:
        if (sql := value.proved()) not in self._ids:
            step = max((self._step_of.get(each, 0) for each in ids_in(sql)), default=0) + 1
            self._ids[sql] = name = new_id()
            self._step_of[name] = step
        return Value(self._ids[sql], value.type, value.nullable)

    @property
    def computed(self) -> dict[str, str]:
        """The SQL of each column, by its id."""
        return {name: sql for sql, name in self._ids.items()}

    def added_to(self, plan: Plan) -> Plan:
        steps: dict[int, dict[str, str]] = defaultdict(dict)
        for name, sql in self.computed.items():
            steps[self._step_of[name]][name] = sql
        for step in sorted(steps):
            plan = plan.extended(steps[step])
        return plan
