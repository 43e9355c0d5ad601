"""Every metric. Stream ids and users' labels never become metric labels."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)


class Metrics:
    """One service's. The status page labels them with its name."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._counter = partial(Counter, namespace="kinestream", registry=self.registry)
        self._gauge = partial(Gauge, namespace="kinestream", registry=self.registry)

        self.records_in = self._counter("records_in_total", "Records read")
        self.errors = self._counter("errors_total", "Records refused, each with a dead letter or an error")
        self.open_streams = self._gauge("open_streams", "Streams whose state is held")
        self.library = Info("kinestream_library", "The library in use", registry=self.registry)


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
        histogram = partial(Histogram, namespace="kinestream", registry=self.registry, buckets=SECONDS)

        self.records_out = counter("records_out_total", "Records written, without dead letters")
        self.events = counter("events_total", "Events published", ["kind"])
        self.rejections = counter("rejections_total", "Candidate gestures that the network turned down")
        self.repeats = counter("repeats_total", "Records dropped because they had been read before")
        self.notices = counter("notices_total", "Reports of a stream that cannot fire")
        self.crashes = counter("crashes_total", "Records that a stage failed on, each with a dead letter")
        self.expired = counter("expired_total", "Records that expired before they were read")
        self.skipped = counter("skipped_total", "Frames skipped under --max-lag")
        self.evicted = counter("evicted_total", "Streams forgotten early, to make room")
        self.lag = gauge("lag_records", "Records not yet processed, in this replica's partitions")
        self.batch_time = histogram("batch_seconds", "Time to process one batch")
        self.delay = histogram("delay_seconds", "From the sensor record's Kafka time, for each batch's oldest")
        self.fit_time = histogram("fit_seconds", "Time to build the model from a library")
