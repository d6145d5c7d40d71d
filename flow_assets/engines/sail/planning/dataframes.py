"""Plans the operations of the DataFrame API, from Spark Connect's messages."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa
from pyspark.sql.connect import proto
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.parsing.queries import parse_query, parse_type
from flow_assets.engines.sail.planning import sets
from flow_assets.engines.sail.planning.aggregate_calls import has_aggregate
from flow_assets.engines.sail.planning.dataframe_expressions import alias_of, node_of, order_of
from flow_assets.engines.sail.planning.joins import JOIN_TYPES, joined
from flow_assets.engines.sail.planning.lookups import looked_up
from flow_assets.engines.sail.planning.ordering import ordered
from flow_assets.engines.sail.planning.plan import Column, Plan, Spread
from flow_assets.engines.sail.planning.queries import QueryPlanner
from flow_assets.engines.sail.planning.resolver import Item, Resolver
from flow_assets.engines.sail.planning.selection import selected
from flow_assets.engines.sail.planning.subqueries import Subqueries
from flow_assets.engines.sail.values import Value

_HOW = {number: how for how, number in JOIN_TYPES.items()} | {proto.Join.JOIN_TYPE_CROSS: "inner"}


def schema_of(spelled: str) -> StructType:
    """Read a schema that is given as JSON or as a list of columns."""
    schema = StructType.fromJson(json.loads(spelled)) if spelled.startswith("{") else parse_type(spelled)
    if not isinstance(schema, StructType):
        raise NeedsSpark("a schema that is no list of columns")
    return schema


class DataFramePlanner:
    """Each method is named after the message that it plans."""

    def __init__(self, read: Callable[[proto.Read.DataSource], Plan]) -> None:
        self.views: dict[str, Plan] = {}
        self.kept: dict[str, Plan] = {}
        """The queries and checkpoints that DataFrames refer to by an id."""
        self._plans: dict[int, Plan] = {}
        self._referenced: dict[int, proto.Relation] = {}
        self._read_files = read

    def __call__(self, relation: proto.Relation) -> Plan:
        plan_id = relation.common.plan_id if relation.common.HasField("plan_id") else None
        if plan_id in self._plans:
            return self._plans[plan_id]
        sort = relation.WhichOneof("rel_type") or ""
        if not (planning := getattr(self, f"_{sort}", None)):
            raise NeedsSpark(f"the operation `{sort}`")
        plan: Plan = planning(getattr(relation, sort))
        if plan_id is not None:
            columns = [replace(column, plan_ids=column.plan_ids | {plan_id}) for column in plan.columns]
            plan = self._plans[plan_id] = replace(plan, columns=columns)
        return plan

    @property
    def _subqueries(self) -> Subqueries:
        return Subqueries(QueryPlanner(self.views))

    def _subquery_value(self, node: s.Node, outer: Sequence[Column]) -> tuple[Value, Callable[[Plan], Plan]] | None:
        if isinstance(node, s.FrameExists) and (rows := self._referenced[node.plan_id]).HasField("filter"):
            return looked_up(self(rows.filter.input), node_of(rows.filter.condition), outer)
        return self._subqueries.value(node, outer)

    def _with_relations(self, whole: proto.WithRelations) -> Plan:
        if whole.root.HasField("sql"):
            raise NeedsSpark("SQL with parameters")
        self._referenced |= {each.common.plan_id: each for each in whole.references}
        return self(whole.root)

    def _sql(self, query: proto.SQL) -> Plan:
        if query.args or query.pos_args or query.named_arguments or query.pos_arguments:
            raise NeedsSpark("SQL with parameters")
        return QueryPlanner(self.views)(parse_query(query.query))

    def _cached_remote_relation(self, cached: proto.CachedRemoteRelation) -> Plan:
        return self.kept[cached.relation_id]

    def _read(self, read: proto.Read) -> Plan:
        if read.HasField("named_table"):
            return QueryPlanner(self.views)(s.Table(read.named_table.unparsed_identifier))
        return self._read_files(read.data_source)

    def _parse(self, parse: proto.Parse) -> Plan:
        from flow_assets.engines.sail.formats.functions import rows_of_texts

        return rows_of_texts(self(parse.input), parse)

    def _local_relation(self, local: proto.LocalRelation) -> Plan:
        schema = schema_of(local.schema) if local.schema else from_arrow_schema(pa.ipc.open_stream(local.data).schema)
        return Plan.of_source(proto.Relation(local_relation=local), schema)

    def _range(self, numbers: proto.Range) -> Plan:
        return Plan.of_source(proto.Relation(range=numbers), StructType().add("id", t.LONG, False))

    def _map_partitions(self, mapping: proto.MapPartitions) -> Plan:
        schema = proto_schema_to_pyspark_data_type(mapping.func.python_udf.output_type)
        assert isinstance(schema, StructType)
        # Sail would call the function in several threads at once, where Spark gives each call a process.
        rows = proto.Repartition(input=self(mapping.input).output(), num_partitions=1, shuffle=False)
        mapped = proto.MapPartitions(input=proto.Relation(repartition=rows), func=mapping.func)
        return Plan.of_source(proto.Relation(map_partitions=mapped), schema)

    def _project(self, project: proto.Project) -> Plan:
        source = self(project.input) if project.HasField("input") else Plan.of_one_row()
        return selected(source, s.Select(list(map(node_of, project.expressions))), self._subquery_value)

    def _with_columns(self, change: proto.WithColumns) -> Plan:
        source, aliases = self(change.input), list(map(alias_of, change.aliases))
        # Unlike `select`, it does not pass on the metadata of a column that it copies.
        added = {alias.names[0].lower(): replace(alias, metadata=alias.metadata or {}) for alias in aliases}
        if len(added) < len(aliases) or any(map(has_aggregate, aliases)):
            raise NeedsSpark("these new columns")
        items: list[Item] = [added.get((column.name or "").lower(), column) for column in source.visible]
        items += [alias for alias in added.values() if not any(item is alias for item in items)]
        return selected(source, s.Select([]), self._subquery_value, items)

    def _with_columns_renamed(self, change: proto.WithColumnsRenamed) -> Plan:
        plan = self(change.input)
        columns = plan.visible
        for each in change.renames:
            columns = [c.renamed(each.new_col_name) if c.is_named(each.col_name) else c for c in columns]
        return replace(plan, columns=columns)

    def _to_df(self, change: proto.ToDF) -> Plan:
        return self(change.input).renamed(change.column_names)

    def _drop(self, drop: proto.Drop) -> Plan:
        plan = self(drop.input)
        gone = [column for column in plan.visible if any(map(column.is_named, drop.column_names))]
        for node in map(node_of, drop.columns):
            if not isinstance(node, s.Name) or node.plan_id is not None or Resolver(plan.columns).knows(node):
                gone.append(self._column(plan, node))
        return replace(plan, columns=[column for column in plan.visible if not any(column is each for each in gone)])

    def _column(self, plan: Plan, node: s.Node) -> Column:
        column, members = Resolver(plan.columns).column(node) if isinstance(node, s.Name) else (None, ())
        if column is None or members:
            raise NeedsSpark("an expression in place of a column")
        return column

    def _filter(self, where: proto.Filter) -> Plan:
        return self._subqueries.filtered(self(where.input), node_of(where.condition))

    def _aggregate(self, aggregate: proto.Aggregate) -> Plan:
        keys = list(map(node_of, aggregate.grouping_expressions))
        if aggregate.group_type != aggregate.GROUP_TYPE_GROUPBY or any(isinstance(key, s.Literal) for key in keys):
            raise NeedsSpark("a cube, a rollup, a pivot or grouping sets")
        select = s.Select([*keys, *map(node_of, aggregate.aggregate_expressions)], groups=keys)
        return selected(self(aggregate.input), select, self._subqueries.value)

    def _sort(self, sort: proto.Sort) -> Plan:
        plan, order = self(sort.input), list(map(order_of, sort.order))
        if any(isinstance(each.child, s.Literal) for each in order):
            raise NeedsSpark("sorting by a position")
        return ordered(plan, order, [Resolver(plan.columns)(each.child) for each in order])

    def _limit(self, limit: proto.Limit) -> Plan:
        return self(limit.input).limited(limit.limit)

    def _offset(self, offset: proto.Offset) -> Plan:
        return self(offset.input).limited(None, offset.offset)

    def _join(self, join: proto.Join) -> Plan:
        condition = node_of(join.join_condition) if join.HasField("join_condition") else None
        return joined(self(join.left), self(join.right), _HOW[join.join_type], condition, join.using_columns)

    def _set_op(self, operation: proto.SetOperation) -> Plan:
        left, right = self(operation.left_input), self(operation.right_input)
        if operation.by_name:
            return sets.union_by_name(left, right, operation.allow_missing_columns)
        name = operation.SetOpType.Name(operation.set_op_type).removeprefix("SET_OP_TYPE_").lower()
        return sets.combined(name, left, right, operation.is_all)

    def _deduplicate(self, change: proto.Deduplicate) -> Plan:
        plan = self(change.input)
        if change.all_columns_as_keys:
            return sets.distinct(plan)
        return sets.distinct_by(plan, [self._column(plan, s.Name([name])) for name in change.column_names])

    def _subquery_alias(self, alias: proto.SubqueryAlias) -> Plan:
        return self(alias.input).qualified(alias.alias)

    def _hint(self, hint: proto.Hint) -> Plan:
        return self(hint.input)

    def _repartition(self, change: proto.Repartition) -> Plan:
        plan, wanted = self(change.input), change.num_partitions
        if change.shuffle:
            return replace(plan, partitions=wanted, spread=Spread.EVENLY, order=plan.order if wanted == 1 else ())
        return replace(plan, partitions=min(wanted, plan.partitions or wanted))

    def _repartition_by_expression(self, change: proto.RepartitionByExpression) -> Plan:
        resolve = Resolver(self(change.input).columns)
        for each in change.partition_exprs:
            resolve(node_of(each))
        return replace(self(change.input), partitions=change.num_partitions or None, spread=Spread.BY_KEYS)
