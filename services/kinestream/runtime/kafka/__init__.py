"""Runs one stage as a service on Kafka, with at-least-once delivery.

- `service.py` starts and stops the service, and handles rebalances. `worker.py` does its work.
- `assigned_partition.py` holds one partition's fetched records, and `poison_pill.py` finds a record that kills the
  process.
- `checkpoints.py` commits progress, after `batch_producer.py` has written the outputs and `snapshots.py` the streams'
  states.
- `app.py` configures Faust, `faust_consumer.py` adapts its consumer, and `fetch_tuner.py` sizes the fetches.
"""
