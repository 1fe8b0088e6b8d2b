"""Prometheus metrics. No label names a tenant or a token."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from lorebook.doors.server.service import Service


class Metrics:
    def __init__(self, service: Service) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ("method", "route", "status")
        self._requests = Counter("lorebook_requests", "Requests that were answered.", labels, registry=registry)
        self._seconds = Histogram("lorebook_request_seconds", "Time to answer.", ["route"], registry=registry)
        tenants = service.tenants
        Gauge("lorebook_open_tenants", "Tenants in the cache.", registry=registry).set_function(lambda: len(tenants))
        Gauge("lorebook_indexing_tenants", "Tenants with work waiting.", registry=registry).set_function(tenants.behind)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(route).observe(seconds)
