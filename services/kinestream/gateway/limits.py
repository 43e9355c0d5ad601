"""Limits that keep one client from using up the gateway's memory or connections."""

from kinestream_schemas.limits import MAX_RECORD_BYTES

MAX_POINTS_BYTES = MAX_RECORD_BYTES  # A body of points usually becomes one Kafka record.
MAX_BODY_BYTES = 16 * 2**20  # For a frame, an example, facts or a WebSocket message. A phone's photograph fits.
MAX_IMPORT_BYTES = 256 * 2**20  # For a library export, which may hold clips.
MAX_PENDING_BYTES = 512 * 2**20  # For the bodies of all unanswered requests together, since they are held in memory.
MAX_HEAD_BYTES = 2**19  # For a request's URL and headers, which are read before its token is checked.
READ_TIMEOUT_S = 30.0  # A client has this long to send a request's head, and then each part of its body.
DEFAULT_RATE = 2000  # Requests and WebSocket messages a second from one address, unless `--rate` is given.
MAX_CONNECTIONS = 4000  # Beyond this many, uvicorn answers 503.
MAX_SUBSCRIBERS = 1000  # For one replica. Each subscriber may hold a backlog in memory.
MAX_BACKLOG_BYTES = 8 * 2**20  # A subscriber with more than this waiting is disconnected, and can resume.
MAX_KNOWN_STREAMS = 20_000  # The stream registry remembers this many, and drops the one that has been quiet longest.
MAX_LISTED_STREAMS = 1000  # In one answer, since each listed stream's last records must be parsed.
