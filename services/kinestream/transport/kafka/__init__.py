"""Talks to a Kafka cluster with aiokafka. Clients, the gateway and the services all use this.

- Connecting: `cluster.py` makes the clients and explains their errors. `security.py` holds the TLS and SASL settings,
  and `tokens.py` and `oauth.py` supply OAuth tokens.
- Topics: `topics.py` makes sure that they exist and are safe, with `topic_creation.py`. `library_topic.py` stores the
  library.
- Reading: `reading.py` reads by offset. `listener.py` subscribes alone, and `group_member.py` in a consumer group.
- `bus.py` joins those into a `Broker`, and `group_monitor.py` tells which services are running.
- `internals.py` has every use of aiokafka's private parts.
"""
