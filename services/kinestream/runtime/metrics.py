"""Every metric. Stream ids and users' labels never become metric labels."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)


class ServiceMetrics:
    def __init__(self, service: str) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str) -> Counter:
            return Counter(f"kinestream_{name}", text, ["service"], registry=registry).labels(service)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"kinestream_{name}", text, ["service"], registry=registry).labels(service)

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(f"kinestream_{name}", text, ["service"], registry=registry, buckets=SECONDS).labels(
                service
            )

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
        self.library = Info("kinestream_library", "The library in use", ["service"], registry=registry).labels(service)
