"""Starts processes: the services under a supervisor, and a data folder's own Kafka."""
