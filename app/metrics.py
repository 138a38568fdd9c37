"""Prometheus metrics: this process's requests, and the whole service's jobs and workers."""

from collections.abc import Iterator
from http import HTTPMethod
from typing import override

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from birdbin.jobs import monitoring
from birdbin.jobs.steps import StepStore
from birdbin.jobs.store import JobStore
from birdbin.jobs.submission import QUEUES


class Metrics(Collector):
    """A registry with a histogram of request latency, and gauges that query `store` when scraped."""

    def __init__(self, store: JobStore) -> None:
        self.store = store
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        labels = ["method", "route", "status"]
        self.latency = Histogram(
            "birdbin_request_seconds", "Request latency.", labels, registry=self.registry
        )

    def record_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """Record one request. Non-standard methods share a label, which bounds the label's cardinality."""
        method = method if method in HTTPMethod.__members__ else "other"
        self.latency.labels(method, route, status).observe(seconds)

    @override
    def collect(self) -> Iterator[GaugeMetricFamily]:
        engine = self.store.engine
        jobs = GaugeMetricFamily("birdbin_jobs", "Stored jobs.", labels=["kind", "state"])
        for labels, count in monitoring.count_jobs_by_state(engine).items():
            jobs.add_metric(labels, count)
        steps = GaugeMetricFamily("birdbin_waiting_steps", "Steps that wait for a worker.", labels=["lane"])
        for queue, count in (dict.fromkeys(QUEUES, 0) | StepStore(engine).count_pending()).items():
            steps.add_metric([queue], count)
        yield from (jobs, steps)
        for name, description, value in (
            ("worker_cores", "Cores of the live workers.", monitoring.count_worker_cores(engine)),
            (
                "longest_wait_seconds",
                "Age of the oldest queued job.",
                monitoring.get_max_wait_seconds(engine),
            ),
            ("free_bytes", "Free space on the data directory's disk.", self.store.directory.get_free_bytes()),
        ):
            yield GaugeMetricFamily(f"birdbin_{name}", description, value)
