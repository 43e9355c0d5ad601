"""Talking to a Kafka cluster with aiokafka. Clients, the gateway and the services all use this."""
