"""Counts and times what the daemon does, for Prometheus and for the page."""

import statistics
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from edge_runtime.daemon import events
from edge_runtime.results.status import Health

_PREFIX = "edge_runtime"
_BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5


class Timing:
    def __init__(self, name: str, description: str, registry: CollectorRegistry) -> None:
        self._histogram = Histogram(f"{_PREFIX}_{name}_seconds", description, registry=registry, buckets=_BUCKETS)
        self._recent: deque[float] = deque(maxlen=50)

    @contextmanager
    def measure(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._recent.append(seconds := time.perf_counter() - start)
        self._histogram.observe(seconds)

    @property
    def median(self) -> float | None:
        return statistics.median(self._recent.copy()) if self._recent else None


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.inference = Timing("inference", "From a picture to its features.", registry)
        self.learning = Timing("learning", "From a label to the flash and the head.", registry)
        self._events = Counter(f"{_PREFIX}_events", "Events, as `run --json` names them.", ["event"], registry=registry)
        self._parts = Counter(f"{_PREFIX}_parts", "Parts on the belt.", ["outcome"], registry=registry)

    def count(self, event: events.Event) -> None:
        self._events.labels(event.__struct_config__.tag).inc()
        if isinstance(event, events.Part):
            self._parts.labels(event.outcome).inc()

    def exposition(self, counts: Mapping[str, int], health: Health) -> bytes:
        """Prometheus's text format. Gauges are read now, so that a class that is gone leaves no series."""
        label = health.decision and health.decision.label
        drift = health.drift
        rates = {"unknown": drift.unknown_rate, "corrections": drift.correction_rate}
        gauges = [
            _gauge("examples", "Examples in each class.", "class", counts),
            _gauge("decision", "1 for the class that is showing.", "class", {name: name == label for name in counts}),
            _gauge("up", "1 while a device works.", "device", {name: not bad for name, bad in health.devices.items()}),
            _gauge(
                "storage_bytes",
                "Of the state's disk.",
                "kind",
                {"used": health.storage.used, "free": health.storage.free},
            ),
            _gauge("drift", "1 while it lasts.", "kind", {"input": drift.input, "corrections": drift.corrections}),
            _gauge("recent_rate", "Of the latest looks.", "kind", rates),
        ]
        return generate_latest(_Collected([*self._registry.collect(), *gauges]))


class _Collected(list[Metric]):
    def collect(self) -> list[Metric]:
        return self


def _gauge(name: str, description: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"{_PREFIX}_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
