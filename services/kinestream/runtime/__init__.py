"""Runs stages: in one process with no broker (`embedded.py`), or each as a service on Kafka (`kafka/`)."""
