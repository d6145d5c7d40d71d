import logging
import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal
from urllib.parse import urlsplit

from flow_assets.common.errors import BuildError
from flow_assets.common.http.calls import send_once
from flow_assets.common.http.messages import Request
from flow_assets.core.metrics.report import Measurement
from flow_assets.core.metrics.sink import Sink
from flow_assets.core.runtime import Runtime
from loader.errors import some
from loader.secrets import redact

log = logging.getLogger(__name__)
_SECONDS = 10
_GROUP = {"job": "flowman", "instance": "default"}


class PrometheusSink(Sink):
    """Pushes the metrics to a Prometheus Pushgateway, as gauges. Each push replaces all metrics of its group.

    In the names of metrics and labels, a character that Prometheus does not allow becomes `_`.

    ```yaml
    kind: prometheus
    url: http://127.0.0.1:9091
    labels: {job: shop, phase: $phase}
    ```
    """

    kind: Literal["prometheus"]
    url: str
    """The gateway's address. `user:password@` before the host gives basic authentication."""
    labels_: dict[str, str] = {}
    """They name the group. `job` is `flowman` and `instance` is `default` unless they are set."""

    def publish(self, metrics: Sequence[Measurement], runtime: Runtime) -> None:
        group = _GROUP | _as_labels(self.labels_)
        # In base64, a value may be empty, hold a slash or be `..`.
        path = "".join(f"/{k}@base64/{urlsafe_b64encode(v.encode()).decode() or '='}" for k, v in group.items())
        self._put(f"/metrics{path}", _Gauges(metrics, group).text())

    def _put(self, path: str, body: bytes) -> None:
        url = self.url.strip().rstrip("/")
        if not ((parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname):
            raise BuildError("the Pushgateway's 'url' has to start with http:// or https://")
        label, headers = (
            f"the push to the Pushgateway at {parts.hostname}",
            {"Content-Type": "text/plain; version=0.0.4"},
        )
        # A redirect may turn the PUT into a GET, which would pass for a success.
        send_once(Request(url + path, "PUT", headers, body, label=label), _SECONDS, redirects=0)


class _Gauges:
    def __init__(self, metrics: Sequence[Measurement], group: Mapping[str, str]) -> None:
        self._values: dict[str, dict[frozenset[tuple[str, str]], float]] = {}
        repeated = set()
        for metric in metrics:
            series = self._values.setdefault(name := _legal(metric.name, also=":"), {})
            # The gateway puts the group's labels over a metric's own, and an empty label is none.
            labels = frozenset((k, v) for k, v in _as_labels(metric.labels).items() if v and k not in group)
            if labels in series:
                repeated.add(name)
            series[labels] = metric.value
        if repeated:
            # The gateway would refuse the whole push.
            log.warning(
                "several values of %s have the same labels, and Prometheus gets only the last. "
                "Add a label to the board that tells them apart.",
                some(sorted(repeated)),
            )

    def collect(self) -> Iterable[object]:
        from prometheus_client.core import Metric

        for name, series in self._values.items():
            # The gateway wants one help text for a name, across all groups.
            family = Metric(name, "", "gauge")
            for labels, value in series.items():
                family.add_sample(name, dict(labels), value)
            yield family

    def text(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)  # type: ignore[arg-type]


def _as_labels(labels: Mapping[str, str]) -> dict[str, str]:
    return {_legal(name): redact(value) for name, value in labels.items()}


def _legal(name: str, also: str = "") -> str:
    """Returns a valid name. It begins neither with a digit nor with the `__` that Prometheus keeps for itself."""
    return re.sub(r"^(_+|(?=\d)|$)", "_", re.sub(rf"[^A-Za-z0-9_{also}]", "_", name))
