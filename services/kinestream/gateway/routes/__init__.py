"""The routes under /v1. Their docstrings are shown to users, in the OpenAPI document.

`publishing.py` takes points and frames, `events.py` sends server-sent events, and `socket.py` does both on a WebSocket.
`examples.py`, `facts.py` and `library.py` read and change the library. `streams.py` reports on streams and services.
`bodies.py` parses request bodies.
"""
