"""Runs stages: embedded, and on Kafka."""
