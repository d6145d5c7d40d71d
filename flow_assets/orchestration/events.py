"""A build's report as Dagster's events."""

import json
from dataclasses import asdict
from typing import Any

import dagster as dg

from flow_assets.core.metrics.figures import metrics_of
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.engines.spark.engine import SparkEngine
from flow_assets.storage.build_record import Finding, Severity
from loader.assets import as_text, table_schema
from loader.field_types import Column
from loader.secrets import redact

OBSERVATION_FORMAT = 1
DATA_VERSION_TAG = "dagster/data_version"


def _figures(report: BuildReport) -> dict[str, Any]:
    """These figures go on materializations too, since Dagster plots by partition only from those."""
    figures = {"rows": report.rows, "rejected_rows": report.rejected, "bytes": report.bytes, "files": report.files}
    seconds = {f"seconds.{phase}": round(value, 3) for phase, value in report.seconds.items()}
    return {
        **{name: value for name, value in figures.items() if value is not None},
        **seconds,
        "seconds.total": round(report.total_seconds, 3),
        "reason": redact(report.reason),
        "reused": report.status in (Status.SKIPPED, Status.VERIFIED),
    }


def summary(report: BuildReport) -> str:
    return redact(f"{report.label}: {report.status}" + (f" ({report.reason})" if report.reason else ""))


def _measured(report: BuildReport) -> dict[str, Any]:
    """Returns an entry for each measurement, for Dagster to plot, and a list of all with their labels."""
    if not report.measurements:
        return {}
    whole = [{"name": m.name, "value": m.value, "labels": m.labels} for m in report.measurements]
    shared = set.intersection(*(set(m.labels.items()) for m in report.measurements))
    plotted: dict[str, Any] = {}
    for each in report.measurements:
        is_alone = sum(other.name == each.name for other in report.measurements) == 1
        labels = "" if is_alone else ",".join(f"{k}={v}" for k, v in each.labels.items() if (k, v) not in shared)
        plotted[redact(f"measure.{each.name}" + (f"{{{labels}}}" if labels else ""))] = each.value
    return plotted | {"measurements": dg.MetadataValue.json(json.loads(redact(json.dumps(whole))))}


def _stages(report: BuildReport) -> dict[str, Any]:
    """Returns an entry for each figure of each stage, for Dagster to plot, and the history's metric rows."""
    plotted = {
        f"{stage}: {name}": value
        for stage, figures in report.stages.items()
        if stage
        for name, value in figures.items()
    }
    return plotted | {"metrics": dg.MetadataValue.json(list(map(asdict, metrics_of(report))))}


def _times_and_engine(report: BuildReport) -> dict[str, Any]:
    times = {"started_at": report.started, "ended_at": report.ended}
    engine: dict[str, Any] = {}
    if used := report.engine:
        engine = {"engine": used.name, "engine_version": used.version, "engine_reason": used.reason}
        if used.name == SparkEngine.name:
            engine |= {"spark_version": used.version, "spark_master": used.master, "spark_executors": used.executors}
    return {
        **{name: time.isoformat() for name, time in times.items() if time},
        **{name: value for name, value in engine.items() if value is not None},
    }


def observation(key: dg.AssetKey, report: BuildReport, run_parameters: dict[str, Any]) -> dg.AssetObservation:
    return dg.AssetObservation(key, partition=report.partition, metadata=observed(report, run_parameters))


def observed(report: BuildReport, run_parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        "format_version": OBSERVATION_FORMAT,
        "target": report.target,
        "phase": report.phase.value,
        "status": report.status.value,
        **({"partition": report.partition} if report.partition else {}),
        **_figures(report),
        **_measured(report),
        **_stages(report),
        **_times_and_engine(report),
        "parameters": dg.MetadataValue.json(report.parameters),
        **({"detected": dg.MetadataValue.json(dict(report.detected))} if report.detected else {}),
        **run_parameters,
        **({"error": str(report.error)} if report.error else {}),
    }


def materialization(key: dg.AssetKey, report: BuildReport, lineage: dict[str, Any]) -> dg.MaterializeResult[Any]:
    version = dg.DataVersion(report.version) if report.version else None
    return dg.MaterializeResult(asset_key=key, metadata=_materialized(report, lineage), data_version=version)


def other_materialization(key: dg.AssetKey, report: BuildReport, lineage: dict[str, Any]) -> dg.AssetMaterialization:
    """Returns the materialization of a partition other than the run's."""
    tags = {DATA_VERSION_TAG: report.version} if report.version else None
    return dg.AssetMaterialization(key, metadata=_materialized(report, lineage), partition=report.partition, tags=tags)


def _materialized(report: BuildReport, lineage: dict[str, Any]) -> dict[str, Any]:
    columns = [Column(c.name, c.field_type(), c.nullable, c.description) for c in report.columns]
    standard = {
        "dagster/row_count": report.rows,
        "dagster/partition_row_count": report.rows if report.partition else None,
        "dagster/size_bytes": report.bytes,
        "dagster/uri": redact(report.uri) if report.uri else None,
        "dagster/column_schema": table_schema(columns) if columns else None,
        **lineage,
    }
    return {name: value for name, value in standard.items() if value is not None} | _figures(report)


def check_result(key: dg.AssetKey, finding: Finding) -> dg.AssetCheckResult:
    metadata: dict[str, Any] = {"severity": finding.severity.value}
    if finding.failing is not None:
        metadata["failing"] = finding.failing
    if finding.samples:
        metadata["failing_rows"] = _samples(finding.samples)
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=finding.name,
        passed=finding.passed,
        severity=dg.AssetCheckSeverity.ERROR if finding.severity is Severity.ERROR else dg.AssetCheckSeverity.WARN,
        description=as_text(finding.message),
        metadata=metadata,
    )


def _samples(samples: list[str]) -> dg.MetadataValue[Any]:
    rows = []
    for sample in samples:
        try:
            rows.append({name: _cell(value) for name, value in json.loads(sample).items()})
        except ValueError:
            # A long row is cut short.
            rows.append({"row": sample})
    names = list(dict.fromkeys(name for row in rows for name in row))
    records = [dg.TableRecord({name: row.get(name, "") for name in names}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in names]))


def _cell(value: object) -> str:
    return "NULL" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
