"""Counts and times what the daemon does, for Prometheus and for the page."""

import statistics
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from edge_runtime.daemon import events
from edge_runtime.results.status import Health

_PREFIX = "edge_runtime"
_BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5

# Each gauge's description, and its label beside `spot`.
_GAUGES = {
    "examples": ("Examples in each class.", "class"),
    "decision": ("1 for the class that is showing.", "class"),
    "up": ("1 while a device works.", "device"),
    "storage_bytes": ("Of the state's disk.", "kind"),
    "drift": ("1 while it lasts.", "kind"),
    "recent_rate": ("Of the latest looks.", "kind"),
}


class Timing:
    """One spot's series of a histogram, with its latest values."""

    def __init__(self, histogram: Histogram) -> None:
        self._histogram = histogram
        self._recent: deque[float] = deque(maxlen=50)

    @contextmanager
    def measure(self) -> Iterator[None]:
        """Time the block."""
        start = time.perf_counter()
        yield
        self._recent.append(seconds := time.perf_counter() - start)
        self._histogram.observe(seconds)

    @property
    def median(self) -> float | None:
        """The median of the latest values, in seconds, or None if there are none."""
        return statistics.median(self._recent.copy()) if self._recent else None


@dataclass(frozen=True, slots=True)
class SpotMetrics:
    """The timings of one spot."""

    inference: Timing
    learning: Timing


class Metrics:
    """The daemon's registry. Every series carries `spot`."""

    def __init__(self) -> None:
        def histogram(name: str, description: str) -> Histogram:
            return Histogram(f"{_PREFIX}_{name}_seconds", description, ["spot"], registry=registry, buckets=_BUCKETS)

        def counter(name: str, description: str, label: str) -> Counter:
            return Counter(f"{_PREFIX}_{name}", description, [label, "spot"], registry=registry)

        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._inference = histogram("inference", "From a picture to its features.")
        self._learning = histogram("learning", "From a label to the flash and the head.")
        self._events = counter("events", "Events, as `run --json` names them.", "event")
        self._parts = counter("parts", "Parts on the belt.", "outcome")
        self._visits = counter("visits", "Visits that have ended. The class is empty for unknown.", "class")

    def of(self, spot: str) -> SpotMetrics:
        """A spot's timings."""
        return SpotMetrics(Timing(self._inference.labels(spot)), Timing(self._learning.labels(spot)))

    def count(self, event: events.Event) -> None:
        """Count one event."""
        self._events.labels(event.__struct_config__.tag, event.spot or "").inc()
        if isinstance(event, events.Part):
            self._parts.labels(event.outcome, event.spot).inc()
        elif isinstance(event, events.Visit):
            self._visits.labels(event.label or "", event.spot).inc()

    def exposition(self, spots: Mapping[str, tuple[Mapping[str, int], Health] | None]) -> bytes:
        """Prometheus's text format, from each spot's counts and health, or None for a spot that cannot be opened.

        Gauges are read now, so that a class that is gone leaves no series.
        """
        gauges = {
            name: GaugeMetricFamily(f"{_PREFIX}_{name}", description, labels=[label, "spot"])
            for name, (description, label) in _GAUGES.items()
        }
        for spot, facts in spots.items():
            for name, values in (_readings(*facts) if facts else {"up": {"state": False}}).items():
                for key, value in values.items():
                    gauges[name].add_metric([key, spot], value)
        return generate_latest(_Collected([*self._registry.collect(), *gauges.values()]))


class _Collected(list[Metric]):
    def collect(self) -> list[Metric]:
        return self


def _readings(counts: Mapping[str, int], health: Health) -> Mapping[str, Mapping[str, float]]:
    label, drift = health.decision and health.decision.label, health.drift
    return {
        "examples": counts,
        "decision": {name: name == label for name in counts},
        "up": {"state": True} | {name: not problem for name, problem in health.devices.items()},
        "storage_bytes": {"used": health.storage.used, "free": health.storage.free},
        "drift": {"input": drift.input, "corrections": drift.corrections},
        "recent_rate": {"unknown": drift.unknown_rate, "corrections": drift.correction_rate},
    }
