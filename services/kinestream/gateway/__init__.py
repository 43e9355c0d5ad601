"""The gateway offers HTTP, WebSocket and the browser console in front of a broker, which is embedded or Kafka.

- `server.py` runs uvicorn with the protocol in `http_protocol.py`. `app.py` assembles the FastAPI application from
  `routes/`, which share an `app_state.py`. `console/` is the browser's page.
- `middleware.py` checks each request, with `access.py`, `rate_limiter.py` and `limits.py`. `problems.py` turns errors
  into responses.
- `ingest.py` validates points and frames on their way in.
- `fanout.py` consumes the topics, `messages.py` decodes their records, and `subscriptions.py` queues them for each
  subscriber, who resumes by a cursor from `cursors.py`.
- `stream_registry.py` knows which streams are sending. `attempts.py` explains what one stream did lately, after
  `activity_segments.py` has cut it into movements.
"""
