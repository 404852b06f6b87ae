"""Prometheus metrics of all workers. Labels contain a route's path template, never an id.

Request counts are kept in one array, which processes can share. Each worker writes only its own
part, and a replacement continues the counts of the worker that it replaces.
"""

import math
from bisect import bisect_left
from collections.abc import Buffer, Iterable, Iterator
from functools import partial
from http import HTTPMethod, HTTPStatus

import numpy as np
from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from graphrec.graph import Graph
from graphrec.service.coordinator import ServiceStatus
from graphrec.service.feedback import IMPRESSION_COUNTER_COUNT, ImpressionCounter
from graphrec.service.problems import CLIENT_CLOSED_REQUEST

_LATENCY_BOUNDS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5, math.inf)
_MAX_ROUTE_COUNT = 64
# Index 0 stands for any method or route that is not listed.
_METHODS = ["other", *map(str, HTTPMethod)]
_METHOD_INDICES = {method: index for index, method in enumerate(_METHODS)}
# A row holds a count for each latency bucket, the sum of latencies, and a count for each status.
_SUM_COLUMN = len(_LATENCY_BOUNDS_SECONDS)
_STATUS_COLUMNS = {
    int(status): column
    for column, status in enumerate([*HTTPStatus, CLIENT_CLOSED_REQUEST], _SUM_COLUMN + 1)
}
_WORKER_SHAPE = _MAX_ROUTE_COUNT, len(_METHODS), _SUM_COLUMN + 1 + len(_STATUS_COLUMNS)
_REQUEST_COUNTER_COUNT = math.prod(_WORKER_SHAPE)
_COUNTERS_PER_WORKER = _REQUEST_COUNTER_COUNT + IMPRESSION_COUNTER_COUNT
BYTES_PER_WORKER = 8 * _COUNTERS_PER_WORKER


class RequestMetrics:
    """`buffer` has BYTES_PER_WORKER for each worker, initially zero."""

    def __init__(self, buffer: Buffer, worker_index: int) -> None:
        rows = np.frombuffer(memoryview(buffer), np.float64).reshape(-1, _COUNTERS_PER_WORKER)
        self._counts = rows[:, :_REQUEST_COUNTER_COUNT].reshape((-1, *_WORKER_SHAPE), copy=False)
        self.impressions = ImpressionCounter(rows[:, _REQUEST_COUNTER_COUNT:], worker_index)
        # Indexing a memoryview is several times faster than indexing an array.
        self._own_counts = self._counts[worker_index].data
        self._route_indices = {"other": 0}

    def register_routes(self, paths: Iterable[str]) -> None:
        """Add path templates. Every worker must add the same ones, in the same order."""
        for path in paths:
            self._route_indices.setdefault(path, len(self._route_indices))
        assert len(self._route_indices) <= _MAX_ROUTE_COUNT

    def record_request(self, method: str, route: str, status: int, seconds: float) -> None:
        counts = self._own_counts
        route_index, method_index = (
            self._route_indices.get(route, 0),
            _METHOD_INDICES.get(method, 0),
        )
        counts[route_index, method_index, bisect_left(_LATENCY_BOUNDS_SECONDS, seconds)] += 1
        counts[route_index, method_index, _SUM_COLUMN] += seconds
        counts[route_index, method_index, _STATUS_COLUMNS[status]] += 1

    def collect(self) -> Iterator[Metric]:
        """Yield the request counter and the latency histogram, summed over the workers."""
        label_names = ["method", "route"]
        requests = CounterMetricFamily(
            "graphrec_requests", "Requests completed", labels=[*label_names, "status"]
        )
        latencies = HistogramMetricFamily(
            "graphrec_request_seconds", "Request latency", labels=label_names
        )
        totals, routes = self._counts.sum(axis=0), list(self._route_indices)
        for route_index, method_index in np.argwhere(totals.any(axis=2)):
            labels = [_METHODS[method_index], routes[route_index]]
            row = totals[route_index, method_index]
            bounds = map(floatToGoString, _LATENCY_BOUNDS_SECONDS)
            buckets = list(zip(bounds, row[:_SUM_COLUMN].cumsum().tolist(), strict=True))
            latencies.add_metric(labels, buckets, row[_SUM_COLUMN])
            for status, column in _STATUS_COLUMNS.items():
                if row[column]:
                    requests.add_metric([*labels, str(status)], row[column])
        yield from (requests, latencies)


class _StaticCollector(list[Metric]):
    def collect(self) -> list[Metric]:
        return self


def format_metrics(request_metrics: RequestMetrics, graph: Graph, status: ServiceStatus) -> bytes:
    """Return all the service's metrics in Prometheus's text format."""
    sizes = GaugeMetricFamily("graphrec_graph_size", "Size of the graph in memory", labels=["of"])
    for name, size in graph.get_sizes().items():
        sizes.add_metric([name], size)
    worker_count = len(status.process_ids) - 1
    metrics = [
        *_sum_process_metrics(status.process_ids),
        sizes,
        GaugeMetricFamily("graphrec_workers", "Worker processes running", worker_count),
        *request_metrics.collect(),
        *request_metrics.impressions.collect(status.click_counts),
    ]
    if status.is_synchronized is not None:
        description = "1 if the last poll of Neo4j succeeded"
        metrics.append(GaugeMetricFamily("graphrec_in_step", description, status.is_synchronized))
    return generate_latest(_StaticCollector(metrics))


def _sum_process_metrics(process_ids: list[int]) -> Iterable[Metric]:
    """Return the standard process metrics, summed. The start time is that of the first process."""
    totals: dict[str, Metric] = {}
    for process_id in process_ids:
        for metric in ProcessCollector(pid=partial(int, process_id), registry=None).collect():
            total = totals.setdefault(metric.name, metric)
            if total is not metric and metric.name != "process_start_time_seconds":
                (sample,) = total.samples
                total.samples = [sample._replace(value=sample.value + metric.samples[0].value)]
    return totals.values()
