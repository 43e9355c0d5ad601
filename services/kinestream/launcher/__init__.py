"""Starts systems, services and Kafka, and connects commands to them.

`target.py` works out which library and broker a command is about. `systems.py` starts a whole system, using
`supervisor.py` to run a process for each service, and `workers.py` is what runs inside such a process.

A data folder can have a Kafka of its own. `kafka_distribution.py` finds its jars, `local_kafka.py` runs it, and
`folder_broker.py` keeps its library in step with the folder's. `processes.py` starts and stops every child process.
"""
