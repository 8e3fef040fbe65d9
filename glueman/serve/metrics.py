"""GET /metrics: the values of /status, for Prometheus."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web
lazy from prometheus_client import PROCESS_COLLECTOR, generate_latest
lazy from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from glueman.serve.executors import run_in_executor
from glueman.serve.monitoring import get_server_status
from glueman.serve.responses import create_text_response
from glueman.serve.service import Service
from glueman.snapshot.identity import Identity

_HEADERS = frozendict({"Content-Type": "text/plain; version=0.0.4; charset=utf-8", "Cache-Control": "no-store"})


class _Gauge(NamedTuple):
    status_field: str
    name_suffix: str
    help_text: str


class _MetricGroup(NamedTuple):
    """The metrics of one list in /status. Each element of the list is a value of `label`."""

    name_prefix: str
    label: str
    up_help_text: str
    gauges: tuple[_Gauge, ...]


_SOURCE_METRICS = _MetricGroup(
    name_prefix="glueman_source",
    label="source",
    up_help_text="Whether the source has valid data that is not stale",
    gauges=(
        _Gauge("age", "age_seconds", "Time since the last successful run; for files, since the oldest was read"),
        _Gauge("duration", "duration_seconds", "Duration of the last run"),
        _Gauge("entities", "entities", "Entities that the source describes"),
    ),
)
_TARGET_METRICS = _MetricGroup(
    name_prefix="glueman_publish",
    label="target",
    up_help_text="Whether the target is fully synchronized",
    gauges=(
        _Gauge("age", "age_seconds", "Time since the last completed sync run"),
        _Gauge("duration", "duration_seconds", "Duration of the last completed sync run"),
    ),
)


class _StatusCollector:
    def __init__(self, status: dict[str, Any]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("glueman_ready", "Whether data is served", self._status["ready"])
        yield GaugeMetricFamily("glueman_entities", "Entities that are served", self._status["entities"])
        yield from _collect_group(_SOURCE_METRICS, self._status["sources"])
        yield from _collect_group(_TARGET_METRICS, self._status["publish"])
        yield from PROCESS_COLLECTOR.collect()


def _collect_group(group: _MetricGroup, statuses: list[dict[str, Any]]) -> Iterator[Metric]:
    prefix = group.name_prefix
    label = group.label
    up = GaugeMetricFamily(f"{prefix}_up", group.up_help_text, labels=[label])
    failures = CounterMetricFamily(f"{prefix}_failures", "Failed runs", labels=[label])
    findings = GaugeMetricFamily(f"{prefix}_findings", f"Findings about the {label}", labels=[label, "severity"])
    for status in statuses:
        up.add_metric([status["name"]], status["state"] == "ok")
        failures.add_metric([status["name"]], status["failures"])
        for severity, count in status["findings"].items():
            findings.add_metric([status["name"], severity], count)
    yield from (up, failures, findings)
    for gauge in group.gauges:
        family = GaugeMetricFamily(f"{prefix}_{gauge.name_suffix}", gauge.help_text, labels=[label])
        for status in statuses:
            if status[gauge.status_field] is not None:
                family.add_metric([status["name"]], status[gauge.status_field])
        yield family


def _render_metrics(service: Service, identity: Identity) -> str:
    return generate_latest(_StatusCollector(get_server_status(service, identity))).decode()


async def _handle_metrics(service: Service, request: web.Request) -> web.Response:
    render = partial(_render_metrics, service, service.get_identity(request))
    text = await run_in_executor(service.executors.general, request, render)
    return create_text_response(request, text, _HEADERS)


def create_routes(service: Service) -> list[web.RouteDef]:
    return [web.get("/metrics", partial(_handle_metrics, service))]
