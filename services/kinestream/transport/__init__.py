"""How clients reach a running system, to publish, to subscribe and to read back.

`bus.py` defines the interface. `kafka/` implements it on Kafka, `remote.py` over a gateway's HTTP API, and
`runtime/embedded.py` within one process.

The rest works on any of those. `filters.py` and `deduplication.py` choose the events that a subscriber gets.
`lookback.py` finds one stream's latest records, and `recent.py` turns them into recordings to teach from.
"""
