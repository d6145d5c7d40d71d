"""Translates a catalog into Dagster's assets and jobs. The only module of the loader that knows Dagster."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import dagster as dg

from loader.catalog import Asset, Catalog, Lineage
from loader.entities import Relation, definitions_behind
from loader.field_types import Column
from loader.jobs import Job
from loader.kinds import Entity
from loader.partitioning import Calendar, Dimension, Partitioning
from loader.secrets import redact, without_logins
from loader.source_windows import source_window
from loader.windows import Everything, Fixed, Same, Shifted, Window

JOB_TAG = "flow_assets/job"
Body = Callable[[dg.AssetExecutionContext, Asset], Iterator[Any]]
# Inside a word, an underscore means nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<~|&#$]|(?<![^\W_])_|_(?![^\W_])|^ *(?:[>+=-]|\d+[.)](?= ))", re.MULTILINE)


def identifier(text: str) -> str:
    """A name that Dagster takes for an op, a job, a group or a resource."""
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def as_text(text: str | None) -> str | None:
    """Masks and escapes a description, which the UI renders as Markdown."""
    return _MARKUP.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", redact(text)) if text else None


class AssetGraph:
    """`body` builds an asset, with the resources that `resource_keys` name. `lineage` tells its columns' sources."""

    def __init__(
        self, catalog: Catalog, body: Body, resource_keys: Set[str], lineage: Callable[[Asset], Lineage] | None = None
    ) -> None:
        self.catalog, self._body, self._resource_keys = catalog, body, resource_keys
        self._group, self._lineage = identifier(catalog.project.name), lineage

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey(self.catalog.key(name))

    def assets(self) -> list[dg.AssetsDefinition | dg.AssetSpec]:
        return self._defined(self.catalog.sources, self.catalog.assets.values())

    def with_inputs(self, assets: Sequence[Asset]) -> list[dg.AssetsDefinition | dg.AssetSpec]:
        """Defines these assets and their direct inputs, whose data versions Dagster records with each build."""
        sources = dict.fromkeys(name for asset in assets for name in asset.sources)
        chosen = {asset.name for asset in assets}
        parents = dict.fromkeys(name for asset in assets for name in asset.upstream if name not in chosen)
        inputs = [replace(self.catalog.assets[name], upstream={}, sources=[]) for name in parents]
        return self._defined(sources, [*inputs, *dict.fromkeys(assets)])

    def _defined(self, sources: Iterable[str], assets: Iterable[Asset]) -> list[dg.AssetsDefinition | dg.AssetSpec]:
        external = [
            self._source(name, self.catalog.sources[name]) for name in sources if name not in self.catalog.replaced
        ]
        return [*external, *map(self._asset, assets)]

    def jobs(self) -> list[Any]:
        return [
            self.job(self.job_name(job, partitioning), job, assets)
            for job in self.catalog.jobs.values()
            for partitioning, assets in self.catalog.by_partitioning(job).items()
        ]

    def job(self, name: str, job: Job, assets: Iterable[Asset]) -> Any:
        return dg.define_asset_job(
            name,
            dg.AssetSelection.assets(*(self.key(asset.name) for asset in assets)),
            description=as_text(job.description),
            tags={JOB_TAG: job.name},
            executor_def=dg.in_process_executor,
        )

    def job_holding(self, job: Job, asset: Asset) -> str:
        """The name of the first of the job's Dagster jobs that can build the asset."""
        groups = self.catalog.by_partitioning(job)
        return self.job_name(job, next(partitioning for partitioning, assets in groups.items() if asset in assets))

    def job_name(self, job: Job, partitioning: Partitioning) -> str:
        return self._job_names[job.name, partitioning]

    @cached_property
    def _job_names(self) -> dict[tuple[str, Partitioning], str]:
        """The names of Dagster's jobs start with the project's, so that they clash with no others of a deployment.

        Jobs share their names with ops. A name that Dagster takes as written is served first.
        """
        taken = {"__ASSET_JOB", *(_op_name(self.key(name)) for name in self.catalog.assets)}
        names = {}
        for job in sorted(self.catalog.jobs.values(), key=lambda job: identifier(job.name) != job.name):
            groups = self.catalog.by_partitioning(job)
            for partitioning in groups or [Partitioning()]:
                suffix = f"_by_{'_'.join(partitioning.names)}" if len(groups) > 1 else ""
                name = _unreserved(identifier(f"{self._group}_{job.name}{suffix}"))
                while name in taken:
                    name += "_job"
                taken.add(name)
                names[job.name, partitioning] = name
        return names

    def dynamic_name(self, *parameters: str) -> str:
        return "_".join([self._group, *parameters])

    def partitions(self, partitioning: Partitioning) -> dg.PartitionsDefinition | None:
        if partitioning.is_composite:
            return dg.DynamicPartitionsDefinition(name=self.dynamic_name(*partitioning.names))
        dimensions = {dimension.name: self._dimension(dimension) for dimension in partitioning.dimensions}
        return (
            dg.MultiPartitionsDefinition(dimensions) if len(dimensions) == 2 else next(iter(dimensions.values()), None)
        )

    def dynamic_keys(self, partitioning: Partitioning, key: str) -> dict[str, str]:
        """What has to be added to which dynamic partitions definition, before `key` can run."""
        if partitioning.is_composite:
            return {self.dynamic_name(*partitioning.names): key}
        parts = partitioning.split(key)
        return {self.dynamic_name(d.name): parts[d.name] for d in partitioning.dimensions if d.calendar is None}

    def _dimension(self, dimension: Dimension) -> dg.PartitionsDefinition:
        if dimension.calendar:
            return _time_windows(dimension.calendar)
        return dg.DynamicPartitionsDefinition(name=self.dynamic_name(dimension.name))

    def _source(self, name: str, relation: Relation) -> dg.AssetSpec:
        places = redact(", ".join(map(str, relation.resources({}))))
        return dg.AssetSpec(
            self.key(name),
            description=as_text(relation.summary),
            group_name=self._group,
            tags=_tags(relation.labels),
            kinds=relation.technologies(),
            metadata={"dagster/uri": places, **_labels(relation.labels), **_describe(relation), **_link(relation)},
        )

    def _asset(self, asset: Asset) -> dg.AssetsDefinition:
        target, key, partitions = asset.target, self.key(asset.name), self.partitions(asset.partitioning)
        relation = written.relation if (written := target.written()) else None
        labels = (relation.labels if relation else {}) | target.labels
        metadata = _labels(labels) | (lineage_metadata(self.catalog, self._lineage(asset)) if self._lineage else {})
        places = {"dagster/uri": redact(str(target.provides()[0]))} if target.provides() else {}
        spec = dg.AssetSpec(
            key,
            deps=self._dependencies(asset),
            description=as_text(target.summary or (relation.summary if relation else None)),
            group_name=self._group,
            partitions_def=partitions,
            code_version=_code_version(target),
            skippable=True,
            tags=_tags(labels),
            kinds={"spark", *(relation.technologies() if relation else ())},
            metadata={**metadata, **places, **(_describe(relation) if relation else {}), **_link(target, relation)},
        )
        names = {
            name: text for template in asset.templates.values() for name, text in template.target.check_names().items()
        }
        advisory = target.advisory_checks()

        @dg.multi_asset(
            name=_op_name(key),
            specs=[spec],
            check_specs=[
                dg.AssetCheckSpec(
                    name, asset=key, description=as_text(text), blocking=name not in advisory, partitions_def=partitions
                )
                for name, text in names.items()
            ],
            can_subset=True,
            # Among the steps that are ready, Dagster would go by name.
            op_tags={"dagster/priority": str(-self.catalog.ranks[asset.name])},
            required_resource_keys=set(self._resource_keys),
        )
        def build(context: dg.AssetExecutionContext) -> Iterator[Any]:
            yield from self._body(context, asset)

        return build

    def _dependencies(self, asset: Asset) -> list[dg.AssetDep]:
        found: dict[dg.AssetKey, dg.AssetDep] = {}
        sources = [self._source_dependency(asset, name) for name in asset.sources]
        for dep in [*sources, *(self._dependency(asset, *item) for item in asset.upstream.items())]:
            # One asset may write several sources.
            if found.setdefault(dep.asset_key, dep) != dep:
                found[dep.asset_key] = dg.AssetDep(dep.asset_key, partition_mapping=dg.AllPartitionMapping())
        return list(found.values())

    def _source_dependency(self, asset: Asset, name: str) -> dg.AssetDep:
        """Dagster's own mapping suits a read of the same partition, however the other party's asset is partitioned."""
        mapping: dg.PartitionMapping | None = None
        if name in self.catalog.replaced and asset.partitioning.dimensions:
            match source_window(asset.template, asset.partitioning, self.catalog.sources[name]):
                case Shifted(first, last):
                    mapping = dg.TimeWindowPartitionMapping(first, last, allow_nonexistent_upstream_partitions=True)
                case Everything():
                    mapping = dg.AllPartitionMapping()
        return dg.AssetDep(self.key(name), partition_mapping=mapping)

    def _dependency(self, asset: Asset, name: str, window: Window) -> dg.AssetDep:
        ours, theirs = asset.partitioning, self.catalog.assets[name].partitioning
        mapping: dg.PartitionMapping | None = dg.AllPartitionMapping()
        match window:
            case _ if not theirs.dimensions:
                mapping = None
            case Same() if ours.calendar and theirs.calendar:
                mapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
            case Same() if len(ours.dimensions) != len(theirs.dimensions):
                shared = (set(ours.names) & set(theirs.names)).pop()
                mapping = dg.MultiToSingleDimensionPartitionMapping(shared)
            case Same():
                mapping = None if ours == theirs else dg.MultiPartitionMapping(_shared_dimensions(ours, theirs))
            case Shifted(first, last):
                mapping = dg.TimeWindowPartitionMapping(first, last, allow_nonexistent_upstream_partitions=True)
            case Fixed(keys):
                mapping = dg.SpecificPartitionsPartitionMapping(keys)
        return dg.AssetDep(self.key(name), partition_mapping=mapping)


def _shared_dimensions(ours: Partitioning, theirs: Partitioning) -> dict[str, dg.DimensionPartitionMapping]:
    shared = set(ours.names) & set(theirs.names)
    return {name: dg.DimensionPartitionMapping(name, dg.IdentityPartitionMapping()) for name in shared}


@cache
def _time_windows(calendar: Calendar) -> dg.TimeWindowPartitionsDefinition:
    return dg.TimeWindowPartitionsDefinition(
        start=calendar.first.strftime(calendar.format),
        end=(calendar.last + calendar.step).strftime(calendar.format) if calendar.last else None,
        fmt=calendar.format,
        cron_schedule=calendar.cron,
        # The current window is a partition too, although it has not ended.
        end_offset=0 if calendar.last else 1,
    )


def _unreserved(name: str) -> str:
    try:
        dg.GraphDefinition(name)
    except dg.DagsterInvalidDefinitionError:
        return f"{name}_job"
    return name


def _op_name(key: dg.AssetKey) -> str:
    text = "__".join(key.path)
    # `a-b` and `a_b` are different assets.
    return text if identifier(text) == text else f"{identifier(text)}_{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def _code_version(target: Entity) -> str:
    definitions = sorted(json.dumps(e.fingerprint(), default=str) for e in [target, *definitions_behind(target)])
    return hashlib.sha256(without_logins("".join(definitions)).encode()).hexdigest()[:16]


def _labels(labels: dict[str, str]) -> dict[str, Any]:
    return {"labels": {key: redact(value) for key, value in labels.items()}} if labels else {}


def _tags(labels: dict[str, str]) -> dict[str, str]:
    """The labels that fit Dagster's rules for tags."""
    fits = re.compile(r"[A-Za-z0-9_.-]{1,63}").fullmatch
    return {key: value for key, value in labels.items() if fits(key) and fits(redact(value))}


def table_schema(columns: list[Column]) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(c.name, str(c.type), as_text(c.description), dg.TableColumnConstraints(c.nullable))
            for c in columns
        ]
    )


def lineage_metadata(catalog: Catalog, lineage: Lineage) -> dict[str, Any]:
    deps = {
        name: [dg.TableColumnDep(dg.AssetKey(key), column) for key, column in {(catalog.key(a), c) for a, c in sources}]
        for name, sources in lineage.items()
    }
    if not deps:
        return {}
    # Dagster's open-source UI keeps its own lineage entry to itself.
    sources = {name: sorted(f"{d.asset_key.path[-1]}.{d.column_name}" for d in each) for name, each in deps.items()}
    records = [dg.TableRecord({"column": name, "from": ", ".join(names)}) for name, names in sources.items()]
    table = dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn("column"), dg.TableColumn("from")]))
    return {"dagster/column_lineage": dg.TableColumnLineage(deps), "column_sources": table}


def _describe(relation: Relation) -> dict[str, Any]:
    columns = relation.declared_columns()
    return {} if columns is None else {"dagster/column_schema": table_schema(relation.with_partitions(columns))}


def _link(*entities: Entity | None) -> dict[str, Any]:
    references: list[dg.LocalFileCodeReference | dg.UrlCodeReference] = [
        dg.LocalFileCodeReference(file_path=e.origin.location.file, line_number=e.origin.location.line, label=e.label)
        for e in entities
        if e
    ]
    return {"dagster/code_references": dg.CodeReferencesMetadataValue(code_references=references)}
