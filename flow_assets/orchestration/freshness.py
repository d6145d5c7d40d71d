"""Freshness rules as Dagster's policies. Its daemon judges them and the UI shows the result; alerts are ours."""

import json
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from flow_assets.common.http.calls import call_webhook
from flow_assets.common.http.messages import Request, WebError
from flow_assets.orchestration.automatic import dagster_name
from loader.assets import AssetGraph
from loader.settings import FreshnessSettings

_VERSION = 1
_WORDS = {"PASS": "fresh", "WARN": "late", "FAIL": "overdue"}
_SECONDS_PER_POST, _SECONDS_PER_TICK = 10, 30


def _rules(graph: AssetGraph) -> dict[dg.AssetKey, FreshnessSettings]:
    rules, assets = graph.catalog.project.settings.freshness, graph.catalog.assets.values()
    return {graph.key(asset.name): rules[asset.target.name] for asset in assets if asset.target.name in rules}


def _policy(rule: FreshnessSettings) -> dg.FreshnessPolicy:
    def plain(span: timedelta | None) -> timedelta:
        return timedelta(seconds=span.total_seconds() if span else 0)

    if rule.deadline:
        return dg.FreshnessPolicy.cron(str(rule.deadline), plain(rule.within), str(rule.timezone))
    return dg.FreshnessPolicy.time_window(plain(rule.fail_after), plain(rule.warn_after) or None)


def with_freshness(graph: AssetGraph, assets: list[Any]) -> list[Any]:
    policies = {key: _policy(rule) for key, rule in _rules(graph).items()}

    def ruled(spec: dg.AssetSpec) -> dg.AssetSpec:
        return spec.replace_attributes(freshness_policy=policies[spec.key])

    return [
        asset.map_asset_specs(ruled) if isinstance(asset, dg.AssetsDefinition) and asset.key in policies else asset
        for asset in assets
    ]


def alert_sensors(graph: AssetGraph) -> Iterator[dg.SensorDefinition]:
    """Yields a sensor that reports each change of freshness once, if the project has rules."""
    rules = _rules(graph)

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        told, notes, start = _told(context.cursor), [], time.monotonic()
        for key, record in context.instance.get_freshness_state_records(list(rules)).items():
            name, state = key.to_user_string(), _WORDS.get(record.freshness_state.value)
            if state is None or state == told.get(name, "fresh") or time.monotonic() - start > _SECONDS_PER_TICK:
                continue
            notes.append(text := f"{name} is {state}" + (" again" if state == "fresh" else ""))
            context.log.warning(text)
            if problem := _post(rules[key].webhook, {"text": text, "asset": name, "state": state}):
                notes.append(f"the webhook of {name} failed, and is tried again: {problem}")
                context.log.warning(notes[-1])
            else:
                told[name] = state
        behind = {name: state for name, state in told.items() if state != "fresh"}
        standing = [f"{name} is still {state}" for name, state in behind.items()]
        return dg.SensorResult(
            skip_reason="; ".join(notes or standing) or "Nothing is overdue",
            cursor=json.dumps({"version": _VERSION, "told": behind}),
        )

    if rules:
        yield dg.SensorDefinition(
            dagster_name(graph.catalog.project, "freshness", "alerts"),
            evaluation_fn=evaluate,
            description="Says when an asset turns late, overdue, or fresh again.",
            default_status=dg.DefaultSensorStatus.RUNNING,
        )


def _told(cursor: str | None) -> dict[str, str]:
    """A cursor that cannot be read is dropped: that costs one repeated alert, and refusing it would cost them all."""
    try:
        stored = json.loads(cursor or "")
        return dict(stored["told"]) if stored["version"] == _VERSION else {}
    except (ValueError, KeyError, TypeError):
        return {}


def _post(url: str | None, message: dict[str, str]) -> str | None:
    """Posts the message, and returns what went wrong, if anything."""
    try:
        if url:
            headers = {"Content-Type": "application/json"}
            call_webhook(Request(url, "POST", headers, json.dumps(message).encode()), _SECONDS_PER_POST)
    except (WebError, ValueError) as error:
        return error.message if isinstance(error, WebError) else "its URL is not valid"
    return None
