"""A step in Quix Streams, with state in RocksDB and a changelog, committed each second."""

from quixstreams import Application

from peers.settings import BROKER, CONSUMER, PREFIX, PRODUCER


def run(step, writes, folder, consumer):
    """`step` gets the stream's state, its id and a record's value, and returns a value to write, or None."""
    app = Application(
        BROKER,
        consumer_group=f"{PREFIX}.quix",
        auto_offset_reset="earliest",
        commit_interval=1.0,
        state_dir=folder,
        consumer_extra_config=CONSUMER | consumer,
        producer_extra_config=PRODUCER,
        loglevel="ERROR",
    )
    frame = app.dataframe(app.topic(f"{PREFIX}.trajectories", key_deserializer="str", value_deserializer="bytes"))
    frame = frame.apply(lambda value, key, _, __, state: step(state, key, value), stateful=True, metadata=True)
    frame.filter(bool).to_topic(app.topic(f"{PREFIX}.{writes}", key_serializer="str", value_serializer="bytes"))
    app.run()
