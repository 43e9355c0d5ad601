"""Every limit on what a user may send or store."""

MAX_RECORD_BYTES = 1_000_000  # This is just under Kafka's default limit.
MAX_BATCH_BYTES = MAX_RECORD_BYTES + 2_000  # A batch of one such record also has a key, headers and Kafka's framing.
MAX_MESSAGE_POINTS = 10_000  # This bounds the work that one record can cause.
MAX_FRAME_PIXELS = 4096 * 4096  # A small file can decode to a huge image.
MAX_NAME_LENGTH = 200  # For stream ids, labels and patterns.
MAX_TIME_S = 1e11  # This is the year 5138. Epoch milliseconds are larger, so a wrong unit is noticed.
MAX_COORDINATE = 1e15  # Anything larger is a sensor's way of saying that it has no position.
MAX_FILTER_PATTERNS = 16  # Each stream pattern of a subscription is tried on every record.
MAX_RECALLED = 100  # One association lists up to this many objects, so that it fits in a record.
MAX_GAP_S = 600.0  # The largest `max_gap` setting. It is shorter than the time after which a stream expires.
STREAM_EXPIRY_S = 900.0  # Services forget a stream that has sent nothing for this long.

# Every replica of a service holds its part of the library in memory, and fits a model to it. These bound that cost.
MAX_EXAMPLES = 10_000  # Gestures and clips together.
MAX_EXAMPLE_POINTS = 200_000  # In one example of a gesture.
MAX_VARIANTS = 10_000  # The rotated, mirrored and shifted copies of examples that labels' settings ask for.
MAX_LABELS = 1_000
MAX_FACTS = 15_000
MAX_CLIPS = 2_000
MAX_CLIP_S = 600.0  # The length of one clip.
MAX_TOTAL_CLIP_S = 3600.0  # The length of all of a library's clips together.
MAX_MOVEMENT_LABELS = 64  # In the labeler's table.
MAX_MOVEMENT_ROWS = 100_000  # In the labeler's table.
