"""Every Prometheus metric. Stream ids and users' labels never become metric labels, as their number is unbounded."""

from functools import partial
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from kinestream.library.library import Library
from kinestream.monitoring.status import Status
from kinestream_schemas.recognitions import Kind

# From one small batch to a slow fit.
BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)
TAUGHT_KINDS = ("gesture", "action", "fact")  # The kinds of library entry that are counted.
EVENT_KINDS = (*get_args(Kind), "association")


def status_metrics(status: Status) -> list[Metric]:
    return [
        GaugeMetricFamily("kinestream_healthy", "1 unless it has stalled, as /healthz says", status.healthy),
        GaugeMetricFamily("kinestream_ready", "1 while it serves, as /readyz says", status.ready),
    ]


class Metrics:
    """The metrics that the gateway and every service have. The status page labels them with the service's name."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._counter = partial(Counter, namespace="kinestream", registry=self.registry)
        self._gauge = partial(Gauge, namespace="kinestream", registry=self.registry)

        self.records_in = self._counter("records_in_total", "Records read")
        self.errors = self._counter("errors_total", "Records refused, each with a dead letter or an error")
        self.open_streams = self._gauge("open_streams", "Streams whose state is held")
        # This is a gauge because an Info changes its name when a supervisor parses it, and would then be listed twice.
        self._library = self._gauge("library_info", "The library in use", ["version"])
        self._entries = self._gauge("library_entries", "Examples and facts in the library in use", ["kind"])

    def set_library(self, library: Library) -> None:
        """Records which library is in use."""
        self._library.clear()
        self._library.labels(library.version).set(1)
        for kind in TAUGHT_KINDS:  # `digests` lists every entry, and `entries` only those that a service uses.
            self._entries.labels(kind).set(sum(key.startswith(f"{kind}/") for key in library.digests))


class GatewayMetrics(Metrics):
    def __init__(self) -> None:
        super().__init__()
        self.subscribers = self._gauge("subscribers", "Open subscriptions")
        self.cut_off = self._counter("cut_off_total", "Subscribers cut off for being slow")
        self.turned_away = self._counter("turned_away_total", "Requests refused for their host, origin, token or rate")


class ServiceMetrics(Metrics):
    def __init__(self) -> None:
        super().__init__()
        counter, gauge = self._counter, self._gauge
        histogram = partial(Histogram, namespace="kinestream", registry=self.registry, buckets=BUCKETS_S)

        self.records_out = counter("records_out_total", "Records written, without dead letters")
        self.events = counter("events_total", "Events published", ["kind"])
        for kind in EVENT_KINDS:  # Prometheus's `rate` misses the first event of a series that did not start at 0.
            self.events.labels(kind)
        self.rejections = counter("rejections_total", "Candidate gestures that the network turned down")
        self.dead_letters = counter("dead_letters_total", "Dead letters written, for any reason")
        self.repeats = counter("repeats_total", "Records dropped because they had been read before")
        self.notices = counter("notices_total", "Reports of a stream that cannot fire")
        self.crashes = counter("crashes_total", "Records that a stage failed on, each with a dead letter")
        self.expired = counter("expired_total", "Records that expired before they were read")
        self.skipped = counter("skipped_total", "Frames skipped under --max-lag")
        self.evicted = counter("evicted_total", "Streams forgotten early, to make room")
        self.fit_failures = counter("fit_failures_total", "Fits that failed, after which the old model still serves")
        self.lag = gauge("lag_records", "Records not yet processed, in this replica's partitions")
        self.batch_time = histogram("batch_seconds", "Time to process one batch")
        self.delay = histogram("delay_seconds", "From the sensor record's Kafka time, for each batch's oldest")
        self.fit_time = histogram("fit_seconds", "Time to build the model from a library")
