"""Runs stages. There are three ways to do so:

- `local_pipeline.py` calls stages directly on one recording, for `Engine`.
- `embedded.py` runs every service in one process, over the topics of `memory_topic.py`. Its streams take turns through
  `keyed_queue.py`.
- `kafka/` runs one service as a member of a Kafka consumer group.

The last two share the rest. `processor.py` turns raw records into a stage's input and its output into raw records,
`streams.py` holds each stream's state and decides when a sensor is silent, `dead_letters.py` reports bad records, and
`model_reloader.py` refits a stage when the library changes. `snapshot_format.py` defines how a stream's state is
stored.
"""
