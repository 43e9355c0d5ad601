"""Whole systems, embedded and on Kafka. A package, so that the one on Kafka stops when these are done."""
