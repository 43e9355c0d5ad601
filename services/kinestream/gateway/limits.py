"""What one client may ask of the gateway."""

from kinestream_schemas.limits import MAX_RECORD_BYTES

MAX_POINTS_BYTES = MAX_RECORD_BYTES
MAX_BODY_BYTES = 16 * 2**20  # a frame, an example or facts, and a WebSocket message
MAX_IMPORT_BYTES = 256 * 2**20
MAX_PENDING_BYTES = 512 * 2**20  # of all the requests that have not been answered yet
MAX_HEAD_BYTES = 2**19  # the URL and headers
PAUSE_S = 30.0  # for the head, and between the parts of a body
DEFAULT_RATE = 2000  # requests and WebSocket messages a second, from one address
MAX_CONNECTIONS = 4000
MAX_SUBSCRIBERS = 1000
MAX_BACKLOG_BYTES = 8 * 2**20  # waiting for one subscriber
MAX_SOURCES = 20_000  # the most recently heard are remembered
MAX_LISTED = 1000  # streams in one answer
