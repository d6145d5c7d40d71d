from typing import ClassVar, Literal

from flow_assets.core.checks.base import SchemaCheck, Subject, not_true
from flow_assets.core.checks.row_counter import CheckVerdict
from flow_assets.core.sql_guards.planning import planned_check
from flow_assets.engines.spark import F
from flow_assets.engines.spark.errors import attributed
from loader.sql import Sql


class SqlCheck(SchemaCheck):
    """A query on `__this__`, the checked rows, decides. Its other tables are mappings.

    It gives one row with a boolean column `success`, whose other columns form the message; or two
    columns, a flag and a count, and then fails if any rows are counted under a flag that is not true.

    ```yaml
    kind: sql
    query: SELECT count(*) > 0 AS success, count(*) AS n FROM __this__
    ```
    """

    shares_pass: ClassVar[bool] = False
    finds_rows: ClassVar[bool] = False

    kind: Literal["sql"]
    query: Sql
    """`__this__` is the checked data, and other tables are mappings."""

    def expectation(self) -> str:
        return "passes its query"

    def judge(self, subject: Subject) -> CheckVerdict:
        rows_checked = subject.frame.where(self.applies(subject))
        with attributed(self.query.origin):
            result = planned_check(lambda evaluator: evaluator.query(self.query, rows_checked), subject.execution)
        names = [name.lower() for name in result.columns]
        # `success` beside a count can also be the flag of a grouped query.
        may_be_verdict = "success" in names and (len(names) != 2 or not self._is_grouped)
        if may_be_verdict and len(rows := result.take(2)) == 1:
            values = dict(zip(names, rows[0], strict=True))
            if None in values.values() or not isinstance(values["success"], bool):
                raise self.error(f"the query gave {values}", "'success' must be a boolean, and no column NULL.")
            return CheckVerdict(values.pop("success"), detail=", ".join(f"{k}={v}" for k, v in values.items()))
        if len(names) != 2 or result.dtypes[0][1] != "boolean":
            raise self.error("the query must give one row with a column 'success', or two columns: a flag and a count")
        failed = result.toDF("flag", "rows").where(not_true(F.col("flag")))
        failing = int(failed.agg(F.sum("rows")).collect()[0][0] or 0)
        return CheckVerdict(failing <= 0, failing)

    @property
    def _is_grouped(self) -> bool:
        depth = 0
        for word in self.query.words:
            depth += (word == "(") - (word == ")")
            if depth == 0 and word.upper().split() == ["GROUP", "BY"]:
                return True
        return False
