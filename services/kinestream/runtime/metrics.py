"""Every metric. Stream ids and users' labels never become metric labels."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)


class ServiceMetrics:
    """One service's. The status page labels them with its name."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace="kinestream", registry=self.registry)
        gauge = partial(Gauge, namespace="kinestream", registry=self.registry)
        histogram = partial(Histogram, namespace="kinestream", registry=self.registry, buckets=SECONDS)

        self.records_in = counter("records_in_total", "Records read")
        self.records_out = counter("records_out_total", "Records written, without dead letters")
        self.repeats = counter("repeats_total", "Records dropped because they had been read before")
        self.errors = counter("errors_total", "Records refused, each with a dead letter")
        self.notices = counter("notices_total", "Reports of a stream that cannot fire")
        self.lag = gauge("lag_records", "Records not yet processed, in this replica's partitions")
        self.open_streams = gauge("open_streams", "Streams whose state is held")
        self.batch_time = histogram("batch_seconds", "Time to process one batch")
        self.delay = histogram("delay_seconds", "From the sensor record's Kafka time, for each batch's oldest")
        self.fit_time = histogram("fit_seconds", "Time to build the model from a library")
        self.library = Info("kinestream_library", "The library in use", registry=self.registry)
