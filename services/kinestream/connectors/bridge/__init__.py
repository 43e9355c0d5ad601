"""The bridge copies points from a Kafka topic that the user already has, called the source, to `trajectories`.

`service.py` reads and writes Kafka, and `relay.py` decides what to send. `framing.py` parses a record's JSON and
`fields.py` finds the points in it. `reorder_buffer.py` sorts streams that are spread over partitions, and
`transactions.py` tells whether an open transaction may be hiding records.
"""
